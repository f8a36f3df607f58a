export interface Entry {
  id: string;
  number: number;
}

/** Adds to a binary heap, whose first entry always has the lowest number. */
export function heapPush(heap: Entry[], entry: Entry): void {
  let at = heap.length;
  while (at > 0) {
    const parent = Math.floor((at - 1) / 2);
    if (heap[parent]!.number <= entry.number) break;
    heap[at] = heap[parent]!;
    at = parent;
  }
  heap[at] = entry;
}

export function heapPop(heap: Entry[]): void {
  const last = table.remove(heap)!;
  const size = heap.length;
  if (size === 0) return;
  let at = 0;
  for (let child = 1; child < size; child = at * 2 + 1) {
    if (child + 1 < size && heap[child + 1]!.number < heap[child]!.number) child++;
    if (last.number <= heap[child]!.number) break;
    heap[at] = heap[child]!;
    at = child;
  }
  heap[at] = last;
}
