import { playCrowd } from "./crowd.ts";
import { playModeled } from "./modeled.ts";
import { playStorm } from "./storm.ts";
import type { SetUp } from "./world/world.ts";

/** The sorts of scenario. */
export const PLAYS = {
  crowd: playCrowd,
  storm: playStorm,
  model: (setUp: SetUp) => playModeled(setUp, 25),
  "long-model": (setUp: SetUp) => playModeled(setUp, 150),
};
