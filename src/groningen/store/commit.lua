-- Writes hash fields and appends events, all or nothing.
-- KEYS: the event stream, the lease, then one hash for each write.
-- ARGV: fencing token or "", channel, pipeline id, event count, the events, then three for each
--       write: field, guard, value. A guard is "*" for any, or "=" and the value expected, with
--       nothing after it for an absent field. An empty value deletes the field.
local fence, channel, pipeline_id, event_count = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
if fence ~= "" and redis.call("HGET", KEYS[2], "fence") ~= fence then
  return 0
end

local function write(index)
  local at = 5 + event_count + (index - 3) * 3
  return ARGV[at], ARGV[at + 1], ARGV[at + 2]
end

local repeated, refused = true, false
for index = 3, #KEYS do
  local field, guard, value = write(index)
  local stored = redis.call("HGET", KEYS[index], field) or ""
  repeated = repeated and stored == value
  refused = refused or (guard ~= "*" and guard ~= "=" .. stored)
end
-- The client resends a command whose reply it lost.
if repeated then
  return 1
end
if refused then
  return 0
end

for index = 3, #KEYS do
  local field, _, value = write(index)
  if value == "" then
    redis.call("HDEL", KEYS[index], field)
  else
    redis.call("HSET", KEYS[index], field, value)
    redis.call("PERSIST", KEYS[index])
  end
end
for index = 1, event_count do
  redis.call("XADD", KEYS[1], "*", "event", ARGV[4 + index])
end
redis.call("PUBLISH", channel, pipeline_id)
return 1
