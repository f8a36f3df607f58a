import fc from "fast-check";
import { expect, test } from "vitest";
import { HEAD_BYTES, OutputBuffer, TAIL_BYTES } from "../../src/client/output-buffer.ts";

const MIB = 2 ** 20;
const source = Buffer.alloc(48 * MIB, Buffer.from(Array.from({ length: 251 }, (_, index) => index)));

test("whatever is read is right, and only bytes between the start and the end are ever skipped", () => {
  const steps = fc.array(fc.record({ size: fc.nat(6 * MIB), reads: fc.nat(2) }), { maxLength: 8 });
  fc.assert(
    fc.property(steps, (steps) => {
      const buffer = new OutputBuffer();
      let next = 0;
      function read() {
        const { offset, bytes } = buffer.read(next, 700_000);
        expect(source.subarray(offset, offset + bytes.length).equals(bytes)).toBe(true);
        expect(bytes.length > 0).toBe(next < buffer.length);
        if (offset !== next) {
          expect(next).toBeGreaterThanOrEqual(HEAD_BYTES);
          expect(offset).toBe(buffer.length - TAIL_BYTES);
        }
        next = offset + bytes.length;
      }
      for (const { size, reads } of steps) {
        buffer.write(source.subarray(buffer.length, buffer.length + size));
        for (let done = 0; done < reads; done++) read();
      }
      while (next < buffer.length) read();
      expect(next).toBe(steps.reduce((sum, { size }) => sum + size, 0));
    }),
    { seed: 4, numRuns: 60 },
  );
});
