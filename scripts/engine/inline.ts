// Puts the bodies of small functions in place of their calls, so that the source can keep them small for free.
// Each `in…` function returns its node without such calls, and adds to `steps` what must run before it.
import * as lua from "typescript-to-lua";
import { builtInFor, expand, fits, isInlinable } from "./callees.ts";
import { targetsOf, uniqueName, usesIn } from "./names.ts";
import { assign, declarationOf, declare, isConstant, mapChildren, not, variable, when } from "./tree.ts";

type Steps = lua.Statement[];

const { AndOperator, OrOperator } = lua.SyntaxKind;

/** Replaces the expressions that a node works out, in the order that Lua does. */
function mapOperands<T extends lua.Node>(node: T, replace: (operand: lua.Expression) => lua.Expression): T {
  return mapChildren(node, (child) => {
    if (lua.isBlock(child)) return child;
    const isTarget = targetsOf(node).includes(child);
    return isTarget || lua.isTableFieldExpression(child)
      ? mapOperands(child, replace)
      : replace(child as lua.Expression);
  });
}

export function inline(program: lua.Block): lua.Block {
  const uses = usesIn(program);
  const isFixed = (name: string): boolean => (uses.get(name)?.writes ?? Infinity) <= 1;
  const declared = new Map(program.statements.map(declarationOf).filter((found) => found !== undefined));
  const callees = new Map<string, lua.FunctionExpression | undefined>();

  function calleeOf(call: lua.CallExpression): lua.FunctionExpression | undefined {
    if (!lua.isIdentifier(call.expression)) return builtInFor(call);
    const name = call.expression.text;
    const value = declared.get(name);
    if (!callees.has(name) && value && lua.isFunctionExpression(value) && isFixed(name)) {
      // A call to it that is met meanwhile is recursive, and stays.
      callees.set(name, undefined);
      const callee = inFunction(value);
      if (isInlinable(callee)) callees.set(name, callee);
    }
    return callees.get(name);
  }

  /** An operand is held in a variable if the steps of a later one could change it. */
  function inOperands<T extends lua.Node>(node: T, steps: Steps): T {
    const own: Steps[] = [];
    const inlined = mapOperands(node, (operand) => inExpression(operand, (own[own.length] = [])));
    return mapOperands(inlined, (operand) => {
      steps.push(...own.shift()!);
      const isSafe = isConstant(operand) || (lua.isIdentifier(operand) && isFixed(operand.text));
      if (isSafe || own.every((later) => later.length === 0)) return operand;
      const held = uniqueName("operand");
      steps.push(declare(held, operand));
      return variable(held);
    });
  }

  function inShortCircuit(node: lua.BinaryExpression, steps: Steps): lua.Expression {
    const rightSteps: Steps = [];
    const [left, right] = [inExpression(node.left, steps), inExpression(node.right, rightSteps)];
    if (rightSteps.length === 0) return lua.createBinaryExpression(left, right, node.operator);
    const result = uniqueName("either");
    const goesOn = node.operator === AndOperator ? variable(result) : not(variable(result));
    steps.push(declare(result, left), when(goesOn, [...rightSteps, assign(result, right)]));
    return variable(result);
  }

  function inExpression(node: lua.Expression, steps: Steps): lua.Expression {
    if (lua.isFunctionExpression(node)) return inFunction(node);
    if (lua.isBinaryExpression(node) && [AndOperator, OrOperator].includes(node.operator))
      return inShortCircuit(node, steps);
    const callee = lua.isCallExpression(node) && calleeOf(node);
    return callee && fits(node, callee)
      ? expand(callee, inOperands(lua.createReturnStatement(node.params), steps).expressions, steps)
      : inOperands(node, steps);
  }

  function inWhile({ condition, body }: lua.WhileStatement): lua.Statement {
    const steps: Steps = [];
    const goesOn = inExpression(condition, steps);
    if (steps.length === 0) return lua.createWhileStatement(body, goesOn);
    const test = [...steps, when(not(goesOn), [lua.createBreakStatement()])];
    const tested = lua.createBlock([lua.createDoStatement(test), ...body.statements]);
    return lua.createWhileStatement(tested, lua.createBooleanLiteral(true));
  }

  function inStatement(node: lua.Statement): Steps {
    if (lua.isDoStatement(node)) return [lua.createDoStatement(node.statements.flatMap(inStatement))];
    const withBlocks = mapChildren(node, (child) => {
      if (lua.isIfStatement(child)) return inBlock(lua.createBlock([child]));
      return lua.isBlock(child) ? inBlock(child) : child;
    });
    if (lua.isRepeatStatement(withBlocks)) return [withBlocks];
    if (lua.isWhileStatement(withBlocks)) return [inWhile(withBlocks)];
    const steps: Steps = [];
    const statement = inOperands(withBlocks, steps);
    // Only a call may stand alone, and this may have become any value.
    const isValue = lua.isExpressionStatement(statement) && !lua.isCallExpression(statement.expression);
    steps.push(isValue ? declare(uniqueName("unused"), statement.expression) : statement);
    // A block frees the steps' variables, but would hide a declaration.
    return steps.length === 1 || lua.isVariableDeclarationStatement(statement)
      ? steps
      : [lua.createDoStatement(steps)];
  }

  const inBlock = ({ statements }: lua.Block): lua.Block => lua.createBlock(statements.flatMap(inStatement));

  const inFunction = ({ body, params, dots }: lua.FunctionExpression): lua.FunctionExpression =>
    lua.createFunctionExpression(inBlock(body), params, dots);

  return mapChildren(program, (statement) => {
    const [name, value] = declarationOf(statement) ?? [];
    return value && lua.isFunctionExpression(value) ? declare(name!, inFunction(value)) : statement;
  });
}
