export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  header(name: string): string | undefined;
  body: AsyncIterable<Uint8Array>;
}

/** Sends one request, and resolves when the head of its reply has come. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

export async function readBytes({ body }: HttpReply): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of body) chunks.push(chunk);
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  chunks.reduce((offset, chunk) => (bytes.set(chunk, offset), offset + chunk.length), 0);
  return bytes;
}

export const readText = async (reply: HttpReply): Promise<string> =>
  new TextDecoder().decode(await readBytes(reply));

/** Not every browser can iterate over a stream. */
async function* chunksOf(stream: ReadableStream<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  const reader = stream?.getReader();
  if (!reader) return;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

export const fetchTransport: Transport = async ({ url, ...request }) => {
  const reply = await fetch(url, { ...request, cache: "no-store", redirect: "manual" } as RequestInit);
  return {
    status: reply.status,
    header: (name) => reply.headers.get(name) ?? undefined,
    body: chunksOf(reply.body),
  };
};
