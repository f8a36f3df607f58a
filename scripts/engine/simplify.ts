// Rewrites that each save a few steps of Lua's interpreter, which does next to none itself.
import * as lua from "typescript-to-lua";
import { uniqueName, usesIn } from "./names.ts";
import { declarationOf, declare, isConstant, memberOf, nodesIn, rewrite, variable, when } from "./tree.ts";

const { SyntaxKind } = lua;

/** A top-level record that is only ever used through its fields' names becomes a variable for each. */
export function splitRecords(program: lua.Block): lua.Block {
  const uses = usesIn(program);
  const members = nodesIn(program).map(memberOf);
  const records = new Map<string, Map<string, string>>();
  const statements = program.statements.flatMap((statement) => {
    const [name, value] = declarationOf(statement) ?? [];
    if (!value || !lua.isTableExpression(value) || uses.get(name!)!.writes > 1) return statement;
    const used = members.flatMap((member) => (member?.[0] === name ? member![1] : []));
    if (used.length !== uses.get(name!)!.reads) return statement;
    const given = new Map(value.fields.map((field) => [(field.key as lua.StringLiteral).value, field.value]));
    const fields = new Map([...given.keys(), ...used].map((field) => [field, uniqueName(field)]));
    records.set(name!, fields);
    return Array.from(fields, ([field, own]) => declare(own, given.get(field)));
  });
  return rewrite(lua.createBlock(statements), (node) => {
    const [record = "", field = ""] = memberOf(node) ?? [];
    return records.has(record) ? variable(records.get(record)!.get(field)!) : undefined;
  });
}

/** `ipairs` costs a call for each item. This loop also ends at the first nil, and sees items that are added. */
export function countLoops(program: lua.Block): lua.Block {
  return rewrite(program, (node) => {
    const source = lua.isForInStatement(node) && node.expressions[0]!;
    if (!source || !lua.isCallExpression(source) || (source.expression as lua.Identifier).text !== "ipairs")
      return undefined;
    const [place, item] = node.names as [lua.Identifier, lua.Identifier];
    const list = uniqueName("list");
    const body = lua.createBlock([
      declare(item.text, lua.createTableIndexExpression(variable(list), place)),
      when(lua.createBinaryExpression(item, lua.createNilLiteral(), SyntaxKind.EqualityOperator), [
        lua.createBreakStatement(),
      ]),
      ...node.body.statements,
    ]);
    const [first, last] = [lua.createNumericLiteral(1), lua.createNumericLiteral(2 ** 31)];
    return lua.createDoStatement([
      declare(list, source.params[0]),
      lua.createForStatement(body, place, first, last),
    ]);
  });
}

const isJoin = (node: lua.Node): node is lua.BinaryExpression =>
  lua.isBinaryExpression(node) && node.operator === SyntaxKind.ConcatOperator;

/** Lua joins a chain of texts in one step, without those between, only if the chain leans to the right. */
function joined(left: lua.Expression, right: lua.Expression): lua.Expression {
  if (isJoin(left)) return joined(left.left, joined(left.right, right));
  if (lua.isStringLiteral(left) && lua.isStringLiteral(right))
    return lua.createStringLiteral(left.value + right.value);
  return lua.createBinaryExpression(left, right, SyntaxKind.ConcatOperator);
}

/** Replaces the variables that only stand for a constant or for another, and drops those that nothing reads. */
function simplifyOnce(program: lua.Block): lua.Block {
  const uses = usesIn(program);
  const isFixed = (name: string): boolean => uses.get(name)!.writes === 1;
  // A function reaches its own copy of one of these sooner than the original.
  const topLevel = new Set(program.statements.map((statement) => declarationOf(statement)?.[0]));
  const replacements = new Map<string, lua.Expression>();
  for (const node of nodesIn(program)) {
    const [name, value] = declarationOf(node) ?? [];
    if (!value || !isFixed(name!)) continue;
    if (isConstant(value) || (lua.isIdentifier(value) && isFixed(value.text) && !topLevel.has(value.text)))
      replacements.set(name!, value);
  }
  const resolve = (node: lua.Expression): lua.Expression =>
    lua.isIdentifier(node) && replacements.has(node.text) ? resolve(replacements.get(node.text)!) : node;

  const pruned = rewrite(program, (node) => {
    const [name, value] = declarationOf(node) ?? [];
    if (!value || !isFixed(name!)) return undefined;
    const isInert = lua.isFunctionExpression(value) || lua.isIdentifier(value);
    return replacements.has(name!) || (isInert && uses.get(name!)!.reads === 0) ? [] : undefined;
  });
  return rewrite(pruned, (node) =>
    isJoin(node) ? joined(node.left, node.right) : resolve(node as lua.Expression),
  );
}

export function simplify(program: lua.Block): lua.Block {
  const simpler = simplifyOnce(program);
  return nodesIn(simpler).length < nodesIn(program).length ? simplify(simpler) : simpler;
}
