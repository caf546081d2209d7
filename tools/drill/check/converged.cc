#include "tools/drill/check/converged.h"

#include <algorithm>
#include <set>

#include "api/resource/client.h"
#include "controllers/process/machine.h"
#include "controllers/shim/posix.h"

namespace keelson::drill {
namespace {

using resource::Json;
using resource::member;
using resource::text_of;

constexpr size_t max_unconverged_shown = 5;
constexpr size_t converged_page_items = 500;

// What the store says of a Process.
struct StoredProcess {
  std::string name;
  int pid = 0;  // Zero unless its status says that it runs.
};

struct Census {
  int64_t objects = 0;
  std::map<std::string, StoredProcess> processes;  // By uid.
  std::vector<std::string> strays;
  std::vector<std::string> unfinished;
};

// Why a controller still has work to do on the object, or nothing.
std::string work_left(const Json& object) {
  if (resource::is_being_deleted(object)) return "is still being deleted";
  for (const Json& condition : member(object, "status", "conditions")) {
    if (text_of(member(condition, "type")).ends_with("Reconciled") &&
        text_of(member(condition, "status")) == "False") {
      return fmt::format("is not reconciled: {}", text_of(member(condition, "message")));
    }
  }
  const Json& observed = member(object, "status", "observedGeneration");
  const Json& generation = member(object, "metadata", "generation");
  if (observed.is_number() && observed != generation) {
    return fmt::format("is at generation {}, and its status at {}", generation.dump(),
                       observed.dump());
  }
  return {};
}

void count_object(const resource::KindInfo& kind, const Json& object, Census& census) {
  ++census.objects;
  const std::string_view ns = resource::namespace_of(object);
  const std::string name =
      fmt::format("{} {}{}{}", kind.kind, ns, ns.empty() ? "" : "/", resource::name_of(object));
  std::string left = work_left(object);
  if (kind.type == controllers::type_of<process::Process>()) {
    const Json& pid = member(object, "status", "pid");
    census.processes[std::string(resource::uid_of(object))] = {
        name, pid.is_number_integer() ? pid.get<int>() : 0};
    if (member(object, "status", "phase").is_null()) left = "has no status yet";
  }
  if (!left.empty()) census.unfinished.push_back(fmt::format("{} {}", name, left));
}

Result<> count_objects(resource::Client& client, Census& census) {
  KEELSON_LET(namespaces, client.list(resource::types::namespaces()));
  std::set<std::string_view> inert;
  for (const Json& item : namespaces.items) {
    if (resource::is_inert(item)) inert.insert(resource::name_of(item));
  }
  KEELSON_LET(kinds, client.discover());
  for (const resource::KindInfo& kind : kinds) {
    if (!kind.preferred || kind.type == resource::types::events()) continue;
    resource::ListOptions options{.limit = converged_page_items, .metadata_only = !kind.has_status};
    do {
      KEELSON_LET(page, client.list(kind.type, {}, options));
      for (const Json& object : page.items) {
        if (!inert.contains(resource::namespace_of(object))) count_object(kind, object, census);
      }
      options.continue_token = page.continue_token;
    } while (!options.continue_token.empty());
  }
  return {};
}

// Its name only: arguments can hold the values of Secrets.
std::string program_name(int pid) {
  const std::string name = shim::read_path(fmt::format("/proc/{}/comm", pid)).value_or("?");
  return name.substr(0, name.find('\n'));
}

// Whatever is not below the shim of a run that the store knows is a stray. Adds the main programs
// of those runs to `running`.
Result<> find_strays_on(const MachineSight& sight, Census& census, std::set<int>& running) {
  KEELSON_LET(machine, process::Machine::open({.data_dir = sight.data_dir}));
  KEELSON_LET(keys, machine->keys());
  std::vector<shim::Identity> shims;
  for (const controllers::Key& key : keys) {
    KEELSON_LET(seen, machine->glance(key));
    if (!seen.supervised || !seen.run) continue;
    const auto owner = census.processes.find(seen.run->notes.uid);
    if (owner == census.processes.end() || owner->second.pid != seen.run->pid()) continue;
    shims.push_back(seen.run->state.shim);
    if (shim::is_alive(seen.run->state.main)) running.insert(seen.run->pid());
  }
  const std::vector<shim::Identity> wanted = shim::with_descendants(std::move(shims));
  for (const shim::Identity& found : sight.processes) {
    if (found.pid == sight.server_pid || std::ranges::find(wanted, found) != wanted.end()) continue;
    if (!shim::is_alive(found)) continue;
    census.strays.push_back(fmt::format("pid {} ({}) runs on {}, and no Process accounts for it",
                                        found.pid, program_name(found.pid), sight.name));
  }
  return {};
}

Result<Census> take_census(resource::Client& client, const std::vector<MachineSight>& machines) {
  Census census;
  KEELSON_TRY(count_objects(client, census));
  std::set<int> running;
  for (const MachineSight& sight : machines) KEELSON_TRY(find_strays_on(sight, census, running));
  for (const auto& [uid, stored] : census.processes) {
    if (stored.pid == 0 || running.contains(stored.pid)) continue;
    census.unfinished.push_back(
        fmt::format("{} reports pid {}, which no machine runs", stored.name, stored.pid));
  }
  return census;
}

}  // namespace

Verdict check_converged(resource::Client& client, const std::vector<MachineSight>& machines) {
  Verdict verdict{.name = "controllers", .passed = false};
  Result<Census> census = take_census(client, machines);
  if (!census) {
    verdict.summary = "the objects or the machines could not be read";
    verdict.evidence = {census.error().message};
  } else if (!census->strays.empty()) {
    verdict.summary = fmt::format("stray processes: {}", census->strays.size());
    verdict.evidence = std::move(census->strays);
  } else if (!census->unfinished.empty()) {
    verdict.summary = fmt::format("objects that have not converged: {}", census->unfinished.size());
    verdict.evidence = std::move(census->unfinished);
  } else {
    verdict.passed = true;
    verdict.summary = fmt::format("{} objects converged, and no stray process", census->objects);
  }
  verdict.evidence.resize(std::min(verdict.evidence.size(), max_unconverged_shown));
  return verdict;
}

}  // namespace keelson::drill
