-- Runs once, with Lua's own globals, and builds the globals that scripts get.
--
-- Lua 5.1 has no read-only tables. So a script is given empty ones that look things up in the real
-- ones, and the few functions that write past a metatable refuse them.

local describe, report, poll = ...
local real_pcall, real_xpcall, error, select, type = pcall, xpcall, error, select, type
local concat, rawget, setfenv, tostring = table.concat, rawget, setfenv, tostring

local globals, guarded = {}, {}
local READ_ONLY = "Attempt to modify a readonly table"

local function guard(contents)
  local proxy = {}
  guarded[proxy] = contents
  return setmetatable(proxy, {
    __index = contents,
    __newindex = function() error(READ_ONLY, 2) end,
    __metatable = false,
  })
end

local environment = guard(setmetatable(globals, {
  __index = function(_, name)
    error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
  end,
}))

for name in ([[_VERSION assert error gcinfo getmetatable ipairs next rawequal rawget select
    tonumber tostring type]]):gmatch("%S+") do
  globals[name] = _G[name]
end

local pairs, next = pairs, next

function globals.pairs(target)
  local contents = guarded[target]
  if not contents then return pairs(target) end
  return function(_, key) return next(contents, key) end
end

-- Writing past metatables. Each wrapper keeps the name, which is how an error reports it.

local rawset, setmetatable, insert = rawset, setmetatable, table.insert

function globals.rawset(target, ...)
  if guarded[target] then error(READ_ONLY, 0) end
  return rawset(target, ...)
end

function globals.setmetatable(target, ...)
  if guarded[target] then error(READ_ONLY, 0) end
  return setmetatable(target, ...)
end

function table.insert(target, ...)
  if guarded[target] then error(READ_ONLY, 0) end
  insert(target, ...)
end

-- Catching errors. No script may catch its own end.

local function catcher(wants_text)
  return function(succeeded, ...)
    if succeeded then return succeeded, ... end
    local seen, is_killed = describe((...))
    if is_killed then error((...), 0) end
    if wants_text and type(seen) == "table" and type(rawget(seen, "err")) == "string" then
      return false, rawget(seen, "err")
    end
    return false, seen
  end
end

local settle_as_text, settle, resume = catcher(true), catcher(false), coroutine.resume

function globals.pcall(...) return settle_as_text(real_pcall(...)) end

function coroutine.resume(...) return settle(resume(...)) end

function globals.xpcall(work, handler)
  return settle(real_xpcall(work, function(raised)
    local seen, is_killed = describe(raised)
    if is_killed then return raised end
    return handler(seen)
  end))
end

-- A new coroutine counts its instructions from zero, so short ones would never be interrupted.

local create, wrap = coroutine.create, coroutine.wrap

function coroutine.create(body)
  poll()
  return create(body)
end

function coroutine.wrap(body)
  poll()
  return wrap(body)
end

-- Loading code. Bytecode can break out of any sandbox.

local loadstring = loadstring

function globals.loadstring(source, name)
  if type(source) == "string" and source:byte() == 27 then
    return nil, "attempt to load a binary chunk"
  end
  local chunk, problem = loadstring(source, name)
  if not chunk then return nil, problem end
  return setfenv(chunk, environment)
end

-- The parser is not safe against a collection that its reader sets off, so the text comes first.
function globals.load(reader, name)
  local pieces = {}
  for piece in function() return reader() end do
    if piece == "" then break end
    pieces[#pieces + 1] = piece
  end
  return globals.loadstring(concat(pieces), name or "=(load)")
end

-- The collector's settings would outlast the script.

local collectgarbage = collectgarbage

function globals.collectgarbage(action, ...)
  if action == "stop" or action == "setpause" or action == "setstepmul" then return 0 end
  return collectgarbage(action, ...)
end

-- Where Lua 5.1 can overrun a C stack or a C integer.

local unpack, tonumber = unpack, tonumber

function globals.unpack(list, first, last)
  if first ~= nil or last ~= nil then
    local from, to = tonumber(first) or 1, tonumber(last) or #list
    if not (from > -2 ^ 30 and from < 2 ^ 30 and to > -2 ^ 30 and to < 2 ^ 30) then
      error("too many results to unpack")
    end
  end
  return unpack(list, first, last)
end

local find, match, gmatch, gsub = string.find, string.match, string.gmatch, string.gsub

-- Matching goes one call deeper for each quantifier and capture. Asking a table is quicker than checking.
local harmless, harmless_count = {}, 0

local function check(pattern)
  if type(pattern) ~= "string" then return end
  if #pattern > 200 then
    if select(2, gsub(pattern, "[()*+?-]", "")) > 200 then error("pattern too complex") end
    return
  end
  if harmless_count == 1000 then harmless, harmless_count = {}, 0 end
  harmless[pattern], harmless_count = true, harmless_count + 1
end

function string.find(text, pattern, start, is_plain)
  if not (is_plain or harmless[pattern]) then check(pattern) end
  return find(text, pattern, start, is_plain)
end

function string.match(text, pattern, start)
  if not harmless[pattern] then check(pattern) end
  return match(text, pattern, start)
end

function string.gmatch(text, pattern)
  if not harmless[pattern] then check(pattern) end
  return gmatch(text, pattern)
end

function string.gsub(text, pattern, replacement, count)
  if not harmless[pattern] then check(pattern) end
  return gsub(text, pattern, replacement, count)
end

string.gfind = string.gmatch

-- The libraries.

function cjson.new() return globals.cjson end

os = { clock = os.clock }
for name in ("bit cjson cmsgpack coroutine math os redis string struct table"):gmatch("%S+") do
  globals[name] = guard(_G[name])
end
globals._G = environment
getmetatable("").__metatable = guard({ __index = globals.string })

-- Nothing needs Lua's own globals any more, and every error would search them for a name.
local own = _G
for name in pairs(own) do own[name] = nil end

local function run(script, keys, arguments)
  globals.KEYS, globals.ARGV = keys, arguments
  return real_xpcall(script, report)
end

local function forget_arguments()
  globals.KEYS, globals.ARGV = nil, nil
end

return environment, run, forget_arguments
