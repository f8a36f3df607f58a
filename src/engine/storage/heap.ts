// A binary heap: a list whose first entry precedes all the others.

type Order<T> = (this: void, left: T, right: T) => boolean;

export function heapPush<T>(heap: T[], entry: T, precedes: Order<T>): void {
  let at = heap.length;
  while (at > 0) {
    const parent = Math.floor((at - 1) / 2);
    if (!precedes(entry, heap[parent]!)) break;
    heap[at] = heap[parent]!;
    at = parent;
  }
  heap[at] = entry;
}

export function heapReplaceFirst<T>(heap: T[], entry: T, precedes: Order<T>): void {
  const size = heap.length;
  let at = 0;
  for (let child = 1; child < size; child = at * 2 + 1) {
    if (child + 1 < size && precedes(heap[child + 1]!, heap[child]!)) child++;
    if (!precedes(heap[child]!, entry)) break;
    heap[at] = heap[child]!;
    at = child;
  }
  heap[at] = entry;
}

export function heapPop<T>(heap: T[], precedes: Order<T>): void {
  const last = table.remove(heap)!;
  if (heap.length > 0) heapReplaceFirst(heap, last, precedes);
}
