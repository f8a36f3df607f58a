/** Raw bytes for the reply, which MessagePack would deliver as text. */
export const attachments: string[] = [];

/** Returns their place in the reply, where the packed answer comes first. */
export function attach(bytes: string): number {
  return attachments.push(bytes);
}
