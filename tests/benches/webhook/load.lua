-- Has wrk post the lines of reviews.json in turn, and prints: responses, refusals, errors, seconds,
-- and the 99th percentile of the latency in milliseconds.
local requests, position, worker = {}, 0, nil
refusals = 0

function setup(thread)
  worker = thread
end

function init()
  for review in io.lines("reviews.json") do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, review))
  end
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function response(_, _, body)
  if not body:find('"allowed":true', 1, true) then
    refusals = refusals + 1
  end
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do
    errors = errors + count
  end
  print(summary.requests, worker:get("refusals"), errors, summary.duration / 1e6, latency:percentile(99) / 1e3)
end
