import { Store } from "./store.ts";

export const toast = new Store<{ text: string; isError?: boolean } | null>(null);
