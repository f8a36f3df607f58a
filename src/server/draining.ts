import type { Server } from "node:http";
import { Server as NetServer, type Socket } from "node:net";

/** How long an idle connection stays open after the port closes, in case a request is already on its way. */
const LINGER_MS = 200;
const GRACE_MS = 8000;

/** Returns a function that stops listening and resolves once every connection has ended. */
export function drainerOf(server: Server): () => Promise<void> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));

  function closeIdle(): void {
    server.closeIdleConnections();
    // Node does not count a connection as idle before its first request.
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  }

  return async () => {
    const idleTimer = setInterval(closeIdle, LINGER_MS);
    const graceTimer = setTimeout(() => sockets.forEach((socket) => socket.destroy()), GRACE_MS);
    // The HTTP server's own close() would cut idle connections at once.
    await new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
    clearInterval(idleTimer);
    clearTimeout(graceTimer);
  };
}
