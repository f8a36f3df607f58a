// Every variable gets a name of its own, so that code can be moved without regard to scope.
import * as lua from "typescript-to-lua";
import { mapChildren, nodesIn, variable } from "./tree.ts";

export type Scope = Map<string, string>;

let named = 0;

const stemOf = (name: string): string => name.replace(/(_\d+)+$/, "");

export const uniqueName = (name: string): string => `${stemOf(name)}_${++named}`;

/**
 * Numbers the variables of one function from the start. Lua keeps every distinct name, and each cycle of its
 * collector visits them all.
 */
export function withFewNames<T extends lua.Node>(node: T): T {
  const counts = new Map<string, number>();
  return renamed(node, new Map(), (name) => {
    const stem = stemOf(name);
    counts.set(stem, (counts.get(stem) ?? 0) + 1);
    return `${stem}_v${counts.get(stem)}`;
  });
}

/** What a node declares or assigns to. */
export function targetsOf(node: lua.Node): lua.Node[] {
  if (lua.isVariableDeclarationStatement(node) || lua.isAssignmentStatement(node)) return node.left;
  if (lua.isFunctionExpression(node)) return node.params ?? [];
  if (lua.isForStatement(node)) return [node.controlVariable];
  return lua.isForInStatement(node) ? node.names : [];
}

/** A copy in which each variable that it declares is renamed. `scope` renames those that it only uses. */
export function renamed<T extends lua.Node>(node: T, scope: Scope, rename = uniqueName): T {
  if (lua.isIdentifier(node)) return variable(scope.get(node.text) ?? node.text) as lua.Node as T;
  if (lua.isRepeatStatement(node)) {
    // Its condition sees the variables of its body.
    const inner = new Map(scope);
    const body = mapChildren(node.body, (statement) => renamed(statement, inner, rename));
    return { ...node, body, condition: renamed(node.condition, inner, rename) };
  }
  const isDeclaration = lua.isVariableDeclarationStatement(node);
  const declared = lua.isAssignmentStatement(node) ? [] : (targetsOf(node) as lua.Identifier[]);
  if (!isDeclaration && declared.length === 0 && !lua.isBlock(node) && !lua.isDoStatement(node))
    return mapChildren(node, (child) => renamed(child, scope, rename));

  const outer = new Map(scope);
  const inner = isDeclaration ? scope : new Map(scope);
  for (const { text } of declared) inner.set(text, rename(text));
  // The new names do not yet hold in the values that they are given, unless that is a function.
  const isValue = (child: lua.Node): boolean =>
    declared.length > 0 &&
    !declared.includes(child as lua.Identifier) &&
    !lua.isBlock(child) &&
    !lua.isFunctionExpression(child);
  return mapChildren(node, (child) => renamed(child, isValue(child) ? outer : inner, rename));
}

export interface Use {
  reads: number;
  /** Its declaration counts as one. */
  writes: number;
}

export function usesIn(root: lua.Node): Map<string, Use> {
  const uses = new Map<string, Use>();
  for (const node of nodesIn(root)) {
    if (lua.isIdentifier(node)) {
      if (!uses.has(node.text)) uses.set(node.text, { reads: 0, writes: 0 });
      uses.get(node.text)!.reads++;
    }
    for (const target of targetsOf(node)) {
      const use = lua.isIdentifier(target) && uses.get(target.text)!;
      if (use) [use.reads, use.writes] = [use.reads - 1, use.writes + 1];
    }
  }
  return uses;
}
