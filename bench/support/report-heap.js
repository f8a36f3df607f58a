// Loaded into a server, which then prints its live heap on SIGUSR2.
process.on("SIGUSR2", () => {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  console.log(`heap ${heapUsed + external} bytes`);
});
