// Joins modules into one scope. Redis runs a script's top level for every call, and loading a hundred
// modules there would cost more than most calls' work.
import { dirname, resolve } from "node:path";
import * as lua from "typescript-to-lua";
import { renamed, type Scope, uniqueName } from "./names.ts";
import { declarationOf, declare, memberOf, rewrite, variable } from "./tree.ts";

const EXPORTS = "____exports";

function requiredPath(value: lua.Expression): string | undefined {
  if (!lua.isCallExpression(value) || !lua.isIdentifier(value.expression)) return undefined;
  return value.expression.text === "require" ? (value.params[0] as lua.StringLiteral).value : undefined;
}

/** The statements of the entry and of all that it imports, in the order that they run, and its `main`. */
export function link(files: Map<string, lua.File>, entry: string): lua.Block {
  const linked: lua.Statement[] = [];
  const loaded = new Set<string>();
  const exported = new Map<string, string>();

  function exportOf(path: string, name: string): string {
    const key = `${path} ${name}`;
    if (!exported.has(key)) exported.set(key, uniqueName(name));
    return exported.get(key)!;
  }

  function load(path: string): void {
    if (loaded.has(path)) return;
    loaded.add(path);
    const modules = new Map([[EXPORTS, path]]);
    const scope: Scope = new Map();
    const resolveMember = (node: lua.Node): lua.Identifier | undefined => {
      const [module = "", name = ""] = memberOf(node) ?? [];
      return modules.has(module) ? variable(exportOf(modules.get(module)!, name)) : undefined;
    };

    for (const statement of files.get(path)!.statements) {
      const [name, value] = declarationOf(statement) ?? [];
      const required = value && requiredPath(value);
      const imported = value && resolveMember(value);
      const exporting = lua.isAssignmentStatement(statement) && resolveMember(statement.left[0]!);
      if (required) {
        modules.set(name!, resolve(dirname(path), required));
        load(modules.get(name!)!);
      } else if (imported) scope.set(name!, imported.text);
      else if (name !== EXPORTS && !lua.isReturnStatement(statement)) {
        const own = renamed(rewrite(statement, resolveMember), scope);
        linked.push(exporting ? declare(exporting.text, (own as lua.AssignmentStatement).right[0]) : own);
      }
    }
  }

  load(entry);
  const main = lua.createCallExpression(variable(exportOf(entry, "main")), []);
  return lua.createBlock([...linked, lua.createReturnStatement([main])]);
}
