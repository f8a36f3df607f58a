import type { Query } from "./route.ts";

const ROWS = 50;

/** The page of a list that the address asks for. */
export const pageIn = ({ cursor }: Query): { limit: number; cursor?: string } => ({ limit: ROWS, cursor });
