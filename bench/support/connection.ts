// A keep-alive HTTP connection that does as little as it can: the load shares its cores with what it measures.
import { once } from "node:events";
import { connect, type Socket } from "node:net";

export interface Target {
  url: string;
  token: string;
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- benchmarks read replies freely
export type Json = any;

export class Connection {
  readonly #socket: Socket;
  readonly #headers: string;
  #received = "";
  #waiting?: { resolve(body: Json): void; reject(error: Error): void };

  private constructor(socket: Socket, token: string) {
    this.#socket = socket;
    this.#headers = `HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer ${token}\r\ncontent-type: application/json\r\ncontent-length: `;
    socket.on("error", (error) => this.#waiting?.reject(error));
  }

  static async open({ url, token }: Target): Promise<Connection> {
    const callback = (length: number): boolean => connection.#read(READ_BUFFER.toString("latin1", 0, length));
    const socket = connect({
      host: "127.0.0.1",
      port: Number(new URL(url).port),
      noDelay: true,
      onread: { buffer: READ_BUFFER, callback },
    });
    const connection: Connection = new Connection(socket, token);
    await once(socket, "connect");
    return connection;
  }

  /** The body must be ASCII. Rejects unless the status is 2xx. */
  send(method: string, path: string, body = ""): Promise<Json> {
    this.#socket.write(`${method} ${path} ${this.#headers}${body.length}\r\n\r\n${body}`, "latin1");
    return new Promise((resolve, reject) => (this.#waiting = { resolve, reject }));
  }

  post(path: string, body: string | object): Promise<Json> {
    return this.send("POST", path, typeof body === "string" ? body : JSON.stringify(body));
  }

  close(): void {
    this.#socket.destroy();
  }

  #read(chunk: string): true {
    const text = (this.#received += chunk);
    const start = text.indexOf("\r\n\r\n") + 4;
    if (start < 4) return true;
    const length = Number(/content-length: (\d+)/i.exec(text)?.[1] ?? 0);
    if (text.length < start + length) return true;
    this.#received = "";
    const body = text.slice(start);
    if (text[9] !== "2") this.#waiting!.reject(new Error(`${text.slice(9, 12)} ${body}`));
    else this.#waiting!.resolve(body[0] === "{" ? JSON.parse(body) : body);
    return true;
  }
}

const READ_BUFFER = Buffer.alloc(1 << 20);

export const openConnections = (target: Target, count: number): Promise<Connection[]> =>
  Promise.all(Array.from({ length: count }, () => Connection.open(target)));

export async function withConnections<T>(
  target: Target,
  count: number,
  use: (all: Connection[]) => Promise<T>,
): Promise<T> {
  const connections = await openConnections(target, count);
  return use(connections).finally(() => connections.forEach((connection) => connection.close()));
}

/** Makes `count` requests, numbered from 0, over several connections. */
export function repeat(
  target: Target,
  count: number,
  request: (connection: Connection, n: number) => Promise<unknown>,
  width = 100,
): Promise<unknown> {
  let next = 0;
  const work = async (connection: Connection): Promise<void> => {
    while (next < count) await request(connection, next++);
  };
  return withConnections(target, Math.min(width, count), (connections) => Promise.all(connections.map(work)));
}

/** One request, on a connection of its own. */
export const ask = (target: Target, method: string, path: string, body?: object): Promise<Json> =>
  withConnections(target, 1, ([connection]) => connection!.send(method, path, body && JSON.stringify(body)));
