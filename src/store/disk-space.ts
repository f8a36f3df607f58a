import { randomBytes } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";

const ENOUGH_BYTES = 2 ** 20;

/** Tries a write, since the count of free blocks knows nothing of quotas or of blocks kept for root. */
export async function lacksSpace(dir: string): Promise<boolean> {
  const file = join(dir, "space-check");
  try {
    await writeFile(file, randomBytes(ENOUGH_BYTES), { flush: true });
    return false;
  } catch (error) {
    const { code, errno } = error as NodeJS.ErrnoException;
    return code === "ENOSPC" || errno === -constants.errno.EDQUOT;
  } finally {
    await rm(file, { force: true }).catch(() => {});
  }
}
