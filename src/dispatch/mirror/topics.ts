// A topic is something about a bot's dimensions that a need can turn on: that a key has a certain value,
// that it has any, or which numbers it has.
import { type Dimensions, dottedNumber, isLiteral } from "../../rules/match.ts";

const ANY_VALUE = "*";
const NUMBERS = ">";
/** Meets no term but the one for any value. */
const UNNAMED = "";

export const topicOf = (key: string, value: string): string => `${key}\n${value}`;

export const keyOfTopic = (topic: string): string => topic.slice(0, topic.indexOf("\n"));

function topicOfTerm(key: string, term: string): string {
  if (isLiteral(term) || term === ANY_VALUE) return topicOf(key, term);
  return topicOf(key, term.startsWith("!") ? term.slice(1) : NUMBERS);
}

export function topicsOfNeeds(needs: Dimensions): string[] {
  const topics: string[] = [];
  for (const key in needs)
    for (const need of needs[key]!) for (const term of need.split("|")) topics.push(topicOfTerm(key, term));
  return topics;
}

export function topicsOfBot(has: Dimensions): string[] {
  const topics: string[] = [];
  for (const [key, values] of Object.entries(has)) {
    for (const value of [...values, ANY_VALUE]) topics.push(topicOf(key, value));
    if (values.some(dottedNumber)) topics.push(topicOf(key, NUMBERS));
  }
  return topics;
}

/** As little of a bot's values as gives the same answer to every need within these topics. */
export function valuesWithin(topics: ReadonlyMap<string, unknown>, key: string, values: string[]): string[] {
  const compared = topics.has(topicOf(key, NUMBERS));
  const kept = values.filter((value) => topics.has(topicOf(key, value)) || (compared && dottedNumber(value)));
  return kept.length === 0 && values.length > 0 && topics.has(topicOf(key, ANY_VALUE)) ? [UNNAMED] : kept;
}
