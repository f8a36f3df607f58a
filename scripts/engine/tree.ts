// Reading and rewriting typescript-to-lua's syntax trees.
import * as lua from "typescript-to-lua";

const isNode = (value: unknown): value is lua.Node =>
  typeof value === "object" && value !== null && "kind" in value;

/** A copy of a node with each child replaced. A statement may be replaced by a list of them. */
export function mapChildren<T extends lua.Node>(
  node: T,
  replace: (child: lua.Node) => lua.Node | lua.Node[],
): T {
  const copy = { ...node, leadingComments: undefined } as Record<string, unknown>;
  for (const [field, value] of Object.entries(copy)) {
    // A method's name is no variable.
    if (isNode(value) && field !== "name") copy[field] = replace(value);
    else if (Array.isArray(value) && value.every(isNode)) copy[field] = value.flatMap(replace);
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

export function nodesIn(root: lua.Node): lua.Node[] {
  const nodes: lua.Node[] = [];
  rewrite(root, (node) => void nodes.push(node));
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
