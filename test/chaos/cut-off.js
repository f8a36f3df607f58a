// Loaded into a server, so that SIGUSR2 cuts it off from every Redis, or joins it up again, while its clients still
// reach it. A proxy could not do that, since Sentinels and Clusters announce their own addresses. As in a real
// partition, nothing is refused, and what was sent meanwhile arrives late.
import { Socket } from "node:net";

const outgoing = new Set();
const { connect } = Socket.prototype;
let isCutOff = false;

function apply(socket) {
  if (isCutOff) socket.pause().cork();
  else socket.resume().uncork();
}

Socket.prototype.connect = function (...args) {
  outgoing.add(this.once("close", () => outgoing.delete(this)));
  if (isCutOff) apply(this);
  return connect.apply(this, args);
};

process.on("SIGUSR2", () => {
  isCutOff = !isCutOff;
  outgoing.forEach(apply);
});
