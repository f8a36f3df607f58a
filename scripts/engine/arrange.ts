// Gives the top level a shape that fits Lua's limits on variables, and that is quick to run.
import * as lua from "typescript-to-lua";
import { uniqueName, usesIn, withFewNames } from "./names.ts";
import { assign, declarationOf, declare, memberOf, rewrite, variable } from "./tree.ts";

/** A function may use 60 from outside, and one of them is the table of the rest. */
const MOST_VARIABLES = 59;
const LIBRARIES = new Set(["math", "string", "struct", "redis", "cmsgpack"]);
/** With typescript-to-lua's helpers, which would otherwise count against that limit. */
const BUILT_IN = /^(next|pairs|tonumber|unpack|__TS__\w+)$/;

/** A variable is quicker to reach than a global, or a member of one. */
export function holdGlobals(program: lua.Block): lua.Block {
  const held = new Map<string, lua.Statement>();
  const { statements } = rewrite(program, (node) => {
    const member = memberOf(node);
    const isGlobal = lua.isIdentifier(node) ? BUILT_IN.test(node.text) : LIBRARIES.has(member?.[0] ?? "");
    if (!isGlobal) return undefined;
    const name = member?.join("_") ?? `lua_${(node as lua.Identifier).text}`;
    held.set(name, declare(name, node as lua.Expression));
    return variable(name);
  });
  return lua.createBlock([...held.values(), ...statements]);
}

/** Functions, and the least used variables, go in one table. Functions come first, so imports may be circular. */
export function arrange(program: lua.Block): lua.Block {
  const uses = usesIn(program);
  const timesUsed = (name: string): number => uses.get(name)!.reads + uses.get(name)!.writes;
  const functions = new Map<string, lua.Expression>();
  const variables: string[] = [];
  const steps = program.statements.flatMap((statement) => {
    if (!lua.isVariableDeclarationStatement(statement)) return statement;
    const [name, value] = declarationOf(statement) ?? [];
    if (value && lua.isFunctionExpression(value)) return (functions.set(name!, withFewNames(value)), []);
    variables.push(...statement.left.map(({ text }) => text));
    return statement.right ? lua.createAssignmentStatement(statement.left, statement.right) : [];
  });
  variables.sort((left, right) => timesUsed(left) - timesUsed(right));
  const table = uniqueName("top");
  const inTable = [
    ...functions.keys(),
    ...variables.splice(0, Math.max(variables.length - MOST_VARIABLES, 0)),
  ];
  const fields = inTable.map((name) =>
    lua.createTableFieldExpression(functions.get(name) ?? lua.createNilLiteral()),
  );
  // Made inside a function, they take their outer variables from it, and do not each search for them.
  const maker = lua.createFunctionExpression(
    lua.createBlock([lua.createReturnStatement([lua.createTableExpression(fields)])]),
  );
  const body = lua.createBlock([assign(table, lua.createCallExpression(maker, [])), ...steps]);
  const { statements } = rewrite(body, (node) => {
    const place = lua.isIdentifier(node) ? inTable.indexOf(node.text) + 1 : 0;
    return place > 0
      ? lua.createTableIndexExpression(variable(table), lua.createNumericLiteral(place))
      : undefined;
  });
  return lua.createBlock([
    lua.createVariableDeclarationStatement([...variables, table].map(variable)),
    ...statements,
  ]);
}
