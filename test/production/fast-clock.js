// Preloaded into a server, to put its clock five minutes ahead.
const SKEW_MS = 5 * 60_000;
const TrueDate = Date;

globalThis.Date = class extends TrueDate {
  constructor(...args) {
    super(...(args.length > 0 ? args : [Date.now()]));
  }

  static now() {
    return TrueDate.now() + SKEW_MS;
  }
};
