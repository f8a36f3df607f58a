// The only code that runs inside Redis. It knows nothing of tasks. `allow-oom` keeps a full Redis from stopping a
// commit halfway, and lets bots drain it. The second key never exists: naming it makes a Cluster refuse a call
// while the slot is moving, rather than run it with half of the pool's keys gone.

/** The last commit of the leader that is replaced stays in the header, so it can learn which of its requests ran. */
export const TAKE_LEAD = `#!lua flags=allow-oom
local header = KEYS[1]
local token, newFormat, seenFormat, seenLead, seenBeat = unpack(ARGV)
local format, lead, beat, commit = unpack(redis.call('HMGET', header, 'format', 'lead', 'beat', 'commit'))
local time = redis.call('TIME')
if lead ~= token then
  if (format or '') ~= seenFormat or (lead or '') ~= seenLead or (beat or '') ~= seenBeat then return false end
  if lead then redis.call('HSET', header, 'heard ' .. lead, commit .. ' ' .. time[1] .. '000') end
  if format and format ~= newFormat then redis.call('HSET', header, 'migratingFrom', format) end
  redis.call('HDEL', header, 'resting')
end
redis.call('HSET', header, 'format', newFormat, 'lead', token, 'commit', '0')
return {time, redis.call('HGETALL', header)}
`;

/**
 * The commands come as MessagePack. A number in place of an argument names one that is bytes. The last write of a
 * commit sets its number. One that is skipped still writes, so that a WAIT after it means something.
 */
export const CALL = `#!lua flags=allow-oom
local header = KEYS[1]
local token, format, number = ARGV[1], ARGV[2], ARGV[3]
local stored = redis.call('HMGET', header, 'lead', 'format', 'commit')
if stored[1] ~= token or stored[2] ~= format then return false end
local writes, reads = unpack(cmsgpack.unpack(ARGV[4]))
if stored[3] == number then
  if writes[1] then redis.call('HSET', header, 'commit', number) end
elseif writes[1] and stored[3] + 1 == number + 0 then
  local allowed = {}
  for _, write in ipairs(writes) do
    if type(write[4]) == 'number' then write[4] = ARGV[write[4]] end
    allowed[write[1]] = allowed[write[1]] or redis.acl_check_cmd(unpack(write))
    if not allowed[write[1]] then return redis.error_reply('NOPERM this user may not run ' .. write[1]) end
  end
  for _, write in ipairs(writes) do redis.call(unpack(write)) end
else
  return false
end
for at, read in ipairs(reads) do reads[at] = redis.call(unpack(read)) end
return {redis.call('TIME'), reads}
`;

/** A long message waits in a key, since Redis drops a subscriber that is a few megabytes behind. */
export const PUBLISH_PARCEL = `#!lua flags=allow-oom
redis.call('SET', KEYS[2], ARGV[1], 'PX', 10000)
return redis.call('SPUBLISH', KEYS[1], KEYS[2])
`;
