import { printParseErrorCode, visit } from "jsonc-parser";

const CAUSES: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  InvalidSymbol: "this is no JSON value, and text needs straight double quotes",
  PropertyNameExpected: "a name in double quotes should be here, or the comma before is spare",
  ValueExpected: "a value should be here, or the comma before is spare",
  ColonExpected: "a colon is missing",
  CommaExpected: "a comma is missing",
  CloseBraceExpected: "a } is missing",
  CloseBracketExpected: "a ] is missing",
  EndOfFileExpected: "more follows the end of the JSON",
  InvalidCommentToken: "JSON has no comments",
  UnexpectedEndOfString: "this string is not closed on its line",
  InvalidEscapeCharacter: "write a backslash in this string as \\\\",
  InvalidUnicode: "write a backslash in this string as \\\\",
  InvalidCharacter: "write a tab or other control character in this string as an escape, such as \\t",
};
const ANY_CAUSE = "check its quotes, commas and brackets";

/**
 * What is wrong with text that JSON.parse refused, to follow the text's name.
 * That parser's own message often gives no place, and quotes the text, which may hold a secret.
 */
export function jsonFault(text: string): string {
  let fault = `: ${ANY_CAUSE}`;
  try {
    visit(
      text,
      {
        onError(code, _offset, _length, line, column) {
          fault = ` at line ${line + 1}, column ${column + 1}: ${CAUSES[printParseErrorCode(code)] ?? ANY_CAUSE}`;
          throw new SyntaxError();
        },
      },
      { disallowComments: true },
    );
  } catch {
    // The search ends at the first fault, or at nesting too deep for the stack.
  }
  return `is not valid JSON${fault}`;
}
