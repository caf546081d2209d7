// tests/tools/edge/fixture.h: a real hub, with real sites behind links that can be cut.
#pragma once
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "tests/support/check.h"
#include "tests/support/fleet/edge_site.h"
#include "tests/support/process/pids.h"
#include "tools/drill/lab/proxy.h"

namespace keelson::test::fleet {

using resource::member;
using testing::HasSubstr;
using testing::Not;

inline constexpr int short_silence = 2;

class RealFleet : public testing::Test {
 protected:
  // "SITE NAME:VERSION" for each program that is alive.
  using Programs = std::multiset<std::string>;

  void apply(const std::vector<Json>& objects) { hub.apply(documents(objects)); }
  std::string on_hub(std::vector<std::string> words) {
    return run_ok(hub.keelson(std::move(words)));
  }
  std::string token_for(const std::string& name) { return on_hub({"location", "token", name}); }

  EdgeSite& add_site(const std::string& name, const Json& labels = Json::object()) {
    apply({location(name, labels, short_silence)});
    const auto& link = links[name] =
        must(drill::Proxy::open({.host = "127.0.0.1"}, must(net::Endpoint::parse(hub.url()))));
    return sites.try_emplace(name, link->endpoint().authority(), token_for(name)).first->second;
  }
  void cut(const std::string& name) { links.at(name)->set(drill::LinkState::refusing); }
  void mend(const std::string& name) { links.at(name)->set(drill::LinkState::open); }

  // Each run of it notes its pid, so that the kernel can say what is running.
  [[nodiscard]] Json process(const std::string& ns, const std::string& name,
                             int version = 1) const {
    const std::string script =
        fmt::format("echo {}:{} $$ >> \"$0\"; exec sleep 600", name, version);
    Json object = keelson_object("Process", name, {{"command", {"sh", "-c", script, runs_file()}}});
    object["metadata"]["namespace"] = ns;
    return object;
  }
  // One row for each name: how many copies there are, and how many are ready.
  [[nodiscard]] static Json health() {
    return keelson_object("StatusSummary", "health", Json::parse(R"({
      "objects": {"resource": "processes"},
      "groupBy": [{"name": "name", "expression": "object.metadata.name"}],
      "aggregates": [{"name": "copies", "function": "Count"},
                     {"name": "ready", "function": "Count", "expression": "report.ready"}]})"));
  }

  // A program that no site accounts for, such as one on the hub, is a "stray".
  Programs running() {
    for (auto& [name, site] : sites) {
      if (!site.child().running()) continue;
      for (const Json& one :
           must<resource::List>(site.client()->list(own_type("processes"))).items) {
        if (const Json& pid = member(one, "status", "pid"); pid.is_number()) homes_[pid] = name;
      }
    }
    Programs programs;
    for (const std::string& run : lines_in(runs_file())) {
      const int pid = std::stoi(run.substr(run.find(' ')));
      std::error_code gone;
      if (std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), gone).empty()) continue;
      const std::string& home = homes_.try_emplace(pid, "stray").first->second;
      programs.insert(fmt::format("{} {}", home, run.substr(0, run.find(' '))));
    }
    return programs;
  }
  [[nodiscard]] size_t starts() const { return lines_in(runs_file()).size(); }

  Json status(const std::string& plural, const std::string& name) {
    return status_of(*hub.client(), plural, name);
  }

  // Waits for exactly these programs, and for these rows in the summary `health`.
  testing::AssertionResult settles(const Programs& programs, const char* rows, int stale = 0) {
    Programs seen;
    Json summary;
    const bool settled = eventually([&] {
      seen = running();
      summary = status("statussummaries", "health");
      return seen == programs && member(summary, "rows") == Json::parse(rows) &&
             member(summary, "staleLocations") == stale;
    });
    if (settled) return testing::AssertionSuccess();
    return testing::AssertionFailure() << Json(seen) << "\n" << summary;
  }

  testing::AssertionResult becomes(const std::string& plural, const std::string& name,
                                   const std::string& reason) {
    if (eventually([&] { return ready_reason(status(plural, name)) == reason; })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << status(plural, name);
  }

  Plane hub;
  std::map<std::string, std::unique_ptr<drill::Proxy>> links;
  std::map<std::string, EdgeSite> sites;

 private:
  [[nodiscard]] std::filesystem::path runs_file() const { return hub.scratch() / "runs"; }

  std::map<int, std::string> homes_;
};

}  // namespace keelson::test::fleet
