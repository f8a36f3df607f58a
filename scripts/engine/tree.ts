// Reading and rewriting typescript-to-lua's syntax trees.
import * as lua from "typescript-to-lua";

const isNode = (value: unknown): value is lua.Node =>
  typeof value === "object" && value !== null && "kind" in value;

function childrenIn(node: lua.Node, field: string): lua.Node[] | undefined {
  const value: unknown = node[field as keyof lua.Node];
  if (Array.isArray(value)) return value.every(isNode) ? value : undefined;
  // A method's name is no variable.
  return isNode(value) && field !== "name" ? [value] : undefined;
}

/** A copy of a node with each child replaced. A statement may be replaced by a list of them. */
export function mapChildren<T extends lua.Node>(
  node: T,
  replace: (child: lua.Node) => lua.Node | lua.Node[],
): T {
  const copy = { ...node } as Record<string, unknown>;
  for (const field in copy) {
    const replaced = childrenIn(node, field)?.flatMap(replace);
    if (replaced) copy[field] = Array.isArray(copy[field]) ? replaced : replaced[0];
  }
  return copy as T;
}

/** Rewrites from the leaves up. Returning nothing keeps a node. */
export function rewrite<T extends lua.Node>(
  root: T,
  change: (node: lua.Node) => lua.Node | lua.Node[] | undefined,
): T {
  const visit = (node: lua.Node): lua.Node | lua.Node[] => {
    const copy = mapChildren(node, visit);
    return change(copy) ?? copy;
  };
  return visit(root) as T;
}

/** From the leaves up. */
export function nodesIn(root: lua.Node, nodes: lua.Node[] = []): lua.Node[] {
  for (const field in root) for (const child of childrenIn(root, field) ?? []) nodesIn(child, nodes);
  nodes.push(root);
  return nodes;
}

export const variable = (name: string): lua.Identifier => lua.createIdentifier(name);

export const declare = (name: string, value?: lua.Expression): lua.Statement =>
  lua.createVariableDeclarationStatement(variable(name), value);

export const assign = (name: string, value: lua.Expression): lua.Statement =>
  lua.createAssignmentStatement(variable(name), value);

export const when = (condition: lua.Expression, statements: lua.Statement[]): lua.Statement =>
  lua.createIfStatement(condition, lua.createBlock(statements));

export const not = (operand: lua.Expression): lua.Expression =>
  lua.createUnaryExpression(operand, lua.SyntaxKind.NotOperator);

export const isConstant = (node: lua.Node): boolean => lua.isLiteral(node) && !lua.isDotsLiteral(node);

/** The two names in `table.field`. */
export function memberOf(node: lua.Node): [table: string, field: string] | undefined {
  if (!lua.isTableIndexExpression(node)) return undefined;
  const { table, index } = node;
  return lua.isIdentifier(table) && lua.isStringLiteral(index) ? [table.text, index.value] : undefined;
}

/** The name and the value in `local name = value`. */
export function declarationOf(node: lua.Node): [name: string, value: lua.Expression] | undefined {
  if (!lua.isVariableDeclarationStatement(node) || node.left.length > 1 || node.right?.length !== 1)
    return undefined;
  return [node.left[0]!.text, node.right[0]!];
}
