// Which functions can take the place of a call, and what they become there.
import * as lua from "typescript-to-lua";
import { renamed, uniqueName } from "./names.ts";
import { assign, declare, memberOf, nodesIn, rewrite, variable, when } from "./tree.ts";

/** In nodes. Past this, inlining saves little, and a caller nears Lua's limit of 200 variables. */
const LARGEST = 400;

function chooser(isBetter: lua.BinaryOperator): lua.FunctionExpression {
  const [best, other] = [variable("best"), variable("other")];
  const choice = when(lua.createBinaryExpression(other, best, isBetter), [assign(best.text, other)]);
  const body = lua.createBlock([choice, lua.createReturnStatement([best])]);
  return lua.createFunctionExpression(body, [best, other]);
}

const CHOOSERS = new Map([
  ["math.max", chooser(lua.SyntaxKind.GreaterThanOperator)],
  ["math.min", chooser(lua.SyntaxKind.LessThanOperator)],
]);

/** The same as a call to Lua's own library, if it is one that is cheaper to spell out. */
export const builtInFor = ({ expression, params }: lua.CallExpression): lua.FunctionExpression | undefined =>
  params.length === 2 ? CHOOSERS.get(memberOf(expression)?.join(".") ?? "") : undefined;

/** A return becomes a break, which cannot leave an inner loop or function. */
export function isInlinable({ body, dots }: lua.FunctionExpression): boolean {
  const nodes = nodesIn(body);
  const trapsReturn = (node: lua.Node): boolean =>
    (lua.isIterationStatement(node) || lua.isFunctionExpression(node)) &&
    nodesIn(node).some(lua.isReturnStatement);
  return !dots && nodes.length <= LARGEST && !nodes.some(trapsReturn);
}

/** Whether each argument has a parameter, and no last one could spread over several. */
export function fits({ params: args }: lua.CallExpression, { params = [] }: lua.FunctionExpression): boolean {
  const last = args.at(-1);
  const maySpread = last !== undefined && (lua.isCallExpression(last) || lua.isDotsLiteral(last));
  return maySpread ? args.length === params.length : args.length <= params.length;
}

const valueOf = ({ expressions }: lua.ReturnStatement): lua.Expression =>
  expressions[0] ?? lua.createNilLiteral();

/** Adds to `steps` what the call would do, and gives its value. */
export function expand(
  callee: lua.FunctionExpression,
  args: lua.Expression[],
  steps: lua.Statement[],
): lua.Expression {
  const { params = [], body } = renamed(callee, new Map());
  steps.push(...params.map(({ text }, at) => declare(text, args[at] ?? lua.createNilLiteral())));
  const returns = nodesIn(body).filter(lua.isReturnStatement);
  if (returns.length === 0 || (returns.length === 1 && lua.isReturnStatement(body.statements.at(-1)!))) {
    steps.push(...body.statements.filter((statement) => !lua.isReturnStatement(statement)));
    return returns[0] ? valueOf(returns[0]) : lua.createNilLiteral();
  }
  const result = uniqueName("result");
  const breaking = rewrite(body, (node) =>
    lua.isReturnStatement(node) ? [assign(result, valueOf(node)), lua.createBreakStatement()] : undefined,
  );
  steps.push(declare(result), lua.createRepeatStatement(breaking, lua.createBooleanLiteral(true)));
  return variable(result);
}
