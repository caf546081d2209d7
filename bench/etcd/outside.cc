#include <fmt/core.h>
#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "bench/etcd/scenario.h"

namespace keelson::bench {
namespace {

const Keys& one_key() {
  static const Keys keys{.count = 1};
  return keys;
}

std::int64_t head_of(KvServer& server) {
  const std::string reply = test::run_ok(server.process.etcdctl({"get", "none", "-w", "json"}));
  return nlohmann::json::parse(reply)["header"]["revision"];
}

// h2load sends one request over and over. It reads only HTTP's status, so the replies' size and
// the store's revision vouch for the rest.
Round by_h2load(Load (*kind)(Load, const Keys&), int in_flight, bool writes, bool http1 = false) {
  return [=](const Subject& subject) {
    LoadRequest request;
    kind({}, one_key()).make({}, request);
    const int connections = http1 ? in_flight : std::min(in_flight, 4);
    const std::int64_t requests = in_flight == 1 ? 3000 : http1 ? 10'000 : 50'000;
    std::vector<std::string> words = {
        "h2load",
        fmt::format("--requests={}", requests),
        fmt::format("--clients={}", connections),
        fmt::format("--max-concurrent-streams={}", in_flight / connections),
        "--data=" + test::write_file(subject.server.scratch / "request", request.body).string(),
        fmt::format("--header=content-type: {}", request.headers.get("content-type")),
        http1 ? "--h1" : "--header=te: trailers",
        subject.url + request.target};
    const std::int64_t before = head_of(subject.server);
    const std::string report = test::run_ok({std::move(words)});

    Measured measured{.requests = requests};
    std::int64_t succeeded = 0;
    std::int64_t reply_bytes = 0;
    const bool right =
        RE2::PartialMatch(report, R"((?s)([\d.]+) req/s.* (\d+) 2xx.*\((\d+)\) data)",
                          &measured.value, &succeeded, &reply_bytes) &&
        succeeded == requests &&
        (writes ? head_of(subject.server) - before == requests
                : std::cmp_greater(reply_bytes / requests, one_key().value_bytes));
    if (!right) throw std::runtime_error("h2load's requests did not all succeed:\n" + report);
    return measured;
  };
}

Round by_etcdctl(const std::vector<std::string>& words, std::size_t least_bytes) {
  return [=](const Subject& subject) {
    return milliseconds_of([&] {
      if (test::run_ok(subject.server.process.etcdctl(words)).size() < least_bytes) {
        throw std::runtime_error("etcdctl printed too little");
      }
    });
  };
}

}  // namespace

std::vector<Scenario> outside_scenarios() {
  const Keys usual;
  return {
      {"h2put1", {"h2load: put, 1 in flight", "/s", 1}, by_h2load(put_load, 1, true)},
      {"h2put", {"h2load: put", "/s", 1}, by_h2load(put_load, 256, true)},
      {"h2get", {"h2load: get", "/s", 1}, by_h2load(get_load, 256, false), one_key()},
      {"h1put",
       {"h2load: put, JSON over HTTP/1.1, 64 in flight", "/s", 1},
       by_h2load(json_put_load, 64, true, true)},
      {"h1get",
       {"h2load: get, JSON over HTTP/1.1, 64 in flight", "/s", 1},
       by_h2load(json_get_load, 64, false, true),
       one_key()},
      {"ctlput", {"etcdctl put", "ms", 0, true}, by_etcdctl({"put", "key", "value"}, 2)},
      {"ctlget",
       {"etcdctl get of 100,000 keys", "ms", 1, true},
       by_etcdctl({"get", usual.prefix, "--prefix", "-w", "protobuf"},
                  usual.count * usual.value_bytes),
       usual},
  };
}

}  // namespace keelson::bench
