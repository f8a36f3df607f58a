import type { MusterClient } from "../../client/client.ts";
import type { CallOptions } from "../../client/connection.ts";
import type { PoolStats } from "../../protocol/index.ts";
import { useLive } from "./live.ts";

export const readStats = async (
  client: MusterClient,
  pool: string,
  options: CallOptions,
): Promise<PoolStats> => (await client.stats({ pool }, options)).pools[0]!;

/** For counts that garnish a view, which need not wait for them. */
export const useStats = (pool: string): PoolStats | undefined =>
  useLive((client, options) => readStats(client, pool, options), [pool]).data;
