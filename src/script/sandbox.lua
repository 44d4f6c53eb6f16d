-- Runs once, with Lua's own globals, and builds the globals that scripts get.
--
-- Lua 5.1 has no read-only tables. So a script is given empty ones that look things up in the real
-- ones, and the few functions that write past a metatable refuse them, by their mark.

local describe, poll, environment, globals = describe, poll, environment, globals
local real_pcall, real_xpcall, error, type = pcall, xpcall, error, type
local concat, rawget, setfenv, tostring = table.concat, rawget, setfenv, tostring

local guarded = {}
local READ_ONLY = "Attempt to modify a readonly table"

local function guard(proxy, contents)
  guarded[proxy] = contents
  return setmetatable(proxy, {
    __index = contents,
    __newindex = function() error(READ_ONLY, 2) end,
    __metatable = false,
    __is_sandbox_guard = true,
  })
end

guard(environment, setmetatable(globals, {
  __index = function(_, name)
    error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
  end,
}))

for name in ([[_VERSION assert error gcinfo getmetatable ipairs next rawequal rawget rawset select
    setmetatable tonumber tostring type unpack]]):gmatch("%S+") do
  globals[name] = _G[name]
end

local pairs, next = pairs, next

function globals.pairs(target)
  local contents = guarded[target]
  if not contents then return pairs(target) end
  return function(_, key) return next(contents, key) end
end

-- Catching errors. No script may catch its own end.

local function catcher(wants_text)
  return function(succeeded, ...)
    if succeeded then return succeeded, ... end
    local reworded, is_killed = describe((...))
    local seen = reworded or ...
    if is_killed then error(seen, 0) end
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
    local reworded, is_killed = describe(raised)
    if is_killed then return raised end
    return handler(reworded or raised)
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

-- The libraries.

math.random, math.randomseed, string.gfind = random, randomseed, string.gmatch

function cjson.new() return globals.cjson end

os = { clock = os.clock }
for name in ("bit cjson cmsgpack coroutine math os redis string struct table"):gmatch("%S+") do
  globals[name] = guard({}, _G[name])
end
globals._G = environment
getmetatable("").__metatable = guard({}, { __index = globals.string })

-- Nothing needs Lua's own globals any more.
local own = _G
for name in pairs(own) do own[name] = nil end
