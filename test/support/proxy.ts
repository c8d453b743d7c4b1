import { connect, createServer, type Socket } from "node:net";
import { LOOPBACK, listen } from "../../lib/tools/sandbox/loopback.ts";

export type TcpProxy = Awaited<ReturnType<typeof startProxy>>;

/** Passes TCP on to the API server at `server`, until told otherwise. Each change applies to open connections too. */
export async function startProxy(server: string) {
  const { hostname, port } = new URL(server);
  const sockets = new Set<Socket>();
  let mode: "open" | "cut" | "hung" = "open";

  const forward = (from: Socket, to: Socket) => {
    sockets.add(from.setNoDelay());
    from.on("data", (chunk) => mode === "open" && to.write(chunk));
    from.on("error", () => to.destroy());
    from.on("close", () => {
      sockets.delete(from);
      if (mode !== "hung") to.destroySoon();
    });
  };
  const listener = createServer((client) => {
    if (mode === "cut") return client.resetAndDestroy();
    const upstream = connect(Number(port), hostname);
    forward(client, upstream);
    forward(upstream, client);
  });
  const closeAll = () => {
    for (const socket of sockets) socket.destroy();
  };

  return {
    server: `https://${LOOPBACK}:${await listen(listener)}`,
    /** Closes every connection, and resets each new one. */
    cut() {
      mode = "cut";
      closeAll();
    },
    /** Accepts connections, and passes nothing either way. */
    hang() {
      mode = "hung";
    },
    /** Connections that lost bytes while it hung are closed. */
    restore() {
      if (mode === "hung") closeAll();
      mode = "open";
    },
    stop() {
      listener.close();
      closeAll();
    },
  };
}
