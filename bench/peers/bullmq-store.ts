// BullMQ in its fastest form: bulk adds, each finish fetching its next job in the same script,
// and held jobs kept in memory rather than read back. Like Muster, it keeps finished jobs.
import { type Job, type JobJson, Queue, Worker } from "bullmq";
import type { Store, Task } from "./routes.ts";

const TOKEN = "bench";

class ManualWorker extends Worker {
  async finishAndFetch(job: Job): Promise<Job | undefined> {
    const [data, id] = ((await job.moveToCompleted(null, TOKEN, true)) ?? []) as [JobJson?, string?];
    return this.nextJobFromJobData(data, id, TOKEN);
  }
}

const jobOf = ({ payload, priority }: Task) => ({ name: "task", data: payload, opts: { priority } });

export function bullmqStore(socket: string): Store & { close(): Promise<unknown> } {
  const connection = { path: socket };
  const queue = new Queue("bench", { connection });
  const worker = new ManualWorker("bench", null, {
    connection,
    lockDuration: 3_600_000,
    skipStalledCheck: true,
  });
  const held = new Map<string, Job>();
  const parked: ((job: Job) => void)[] = [];

  /** BullMQ's own blocking wait, as its worker loop makes it, for the polls that are parked. */
  async function serveParked(): Promise<void> {
    while (parked.length > 0) {
      const job = await worker.getNextJob(TOKEN);
      if (job) parked.shift()!(job);
    }
  }

  function nextJob(): Promise<Job> {
    return new Promise((resolve) => parked.push(resolve) === 1 && void serveParked());
  }

  return {
    close: () => Promise.all([queue.close(), worker.close(true)]),
    submit: async (task) => (await queue.add("task", task.payload, jobOf(task).opts)).id!,
    submitAll: async (tasks) => (await queue.addBulk(tasks.map(jobOf))).map((job) => job.id!),
    async poll({ finished, maxTasks, waitSecs }) {
      const fetching = Array.from({ length: Math.max(maxTasks, finished.length) }, (_, at) => {
        const done = finished[at] && held.get(finished[at].lease);
        if (!done) return worker.getNextJob(TOKEN, { block: false });
        held.delete(done.id!);
        return worker.finishAndFetch(done);
      });
      const jobs = (await Promise.all(fetching)).filter((job) => job !== undefined);
      if (jobs.length === 0 && waitSecs > 0) jobs.push(await nextJob());
      return jobs.map((job) => (held.set(job.id!, job), { id: job.id!, lease: job.id!, payload: job.data }));
    },
  };
}
