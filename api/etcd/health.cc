#include <algorithm>

#include "api/etcd/json.h"
#include "api/etcd/probes.h"

namespace keelson::etcd {
namespace {

bool is_excluded(const net::Request& request, const std::string& name) {
  return std::ranges::count(request.query_parameters(),
                            std::pair<std::string, std::string>("exclude", name)) > 0;
}

Result<> try_read(const Core& core) {
  KEELSON_TRY(core.store.get("health"));
  return {};
}

Result<> check_alarm_free(const Core& core) { return core.check_alarms(false); }

// Empty if the server is healthy.
std::string sickness(const Core& core, const net::Request& request) {
  for (const Alarm& alarm : core.alarms.list()) {
    const std::string& name = pb::AlarmType_Name(alarm.type);
    if (!is_excluded(request, name)) return "ALARM " + name;
  }
  const std::optional<Error> failure = core.store.status().failure;
  if (failure && !(failure->code == Code::disk_full && is_excluded(request, "NOSPACE"))) {
    return failure->message;
  }
  const Result<> read = try_read(core);
  return read ? "" : "RANGE ERROR:" + read.error().message;
}

struct Check {
  std::string_view page;
  std::string_view name;
  Result<> (*run)(const Core&);
};

constexpr std::array checks = {
    Check{"livez", "serializable_read", try_read},
    Check{"readyz", "data_corruption", check_alarm_free},
    Check{"readyz", "serializable_read", try_read},
    Check{"readyz", "linearizable_read", try_read},
};

}  // namespace

net::Response version_page() {
  return net::make_response(
      200, "application/json",
      fmt::format(R"({{"etcdserver":"{}","etcdcluster":"{}.0"}})", protocol_version,
                  protocol_version.substr(0, protocol_version.rfind('.'))));
}

net::Response health_page(const Core& core, const net::Request& request) {
  std::string reason = sickness(core, request);
  const bool healthy = reason.empty();
  if (const Result<> archive = core.archive_health(); healthy && !archive) {
    reason = "archive: " + archive.error().message;
  }
  return net::make_response(healthy ? 200 : 503, "application/json",
                            fmt::format(R"({{"health":"{}","reason":{}}}{})", healthy,
                                        json_string(reason), healthy ? "" : "\n"));
}

net::Response checks_page(const Core& core, const net::Request& request) {
  const std::vector<std::string> path = request.segments();
  std::string lines;
  bool passed = true;
  bool known = false;
  for (const Check& check : checks) {
    if (check.page != path[0] || (path.size() > 1 && check.name != path[1])) continue;
    known = true;
    if (is_excluded(request, std::string(check.name))) continue;
    const Result<> result = check.run(core);
    lines += result ? fmt::format("[+]{} ok\n", check.name)
                    : fmt::format("[-]{} failed: {}\n", check.name, result.error().message);
    passed = passed && result;
  }
  if (!known) return net::text_response(404, "no such check\n");
  if (!passed) return net::text_response(503, lines);
  return net::text_response(200, (request.query("verbose") ? lines : "") + "ok\n");
}

}  // namespace keelson::etcd
