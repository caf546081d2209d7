// `keelson status`: the server's own account of itself, and the objects that are not yet right.
#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <set>

#include "api/recovery/recovery.h"
#include "tools/client/actions.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

using resource::member;
using resource::text_of;

constexpr std::size_t most_unsettled_lines = 20;

Result<std::set<std::string>> inert_namespaces(const Session& session) {
  std::set<std::string> names;
  KEELSON_TRY(session.for_each(resource::types::namespaces(), {}, [&](const Json& home) {
    if (resource::is_inert(home)) names.emplace(text_of(member(home, "metadata", "name")));
  }));
  return names;
}

// A set may be Ready, and yet have data that waits for a person to decide about it.
std::vector<std::string> alarms_of(const resource::KindInfo& kind, const Json& live) {
  std::vector<std::string> alarms;
  if (kind.type.group != "keelson.dev") return alarms;
  for (const Json& condition : member(live, "status", "conditions")) {
    const std::string_view type = text_of(member(condition, "type"));
    if ((type == "ForgottenReplicas" || type == "PruningStopped") &&
        member(condition, "status") == "True") {
      alarms.push_back(fmt::format("{}: {}", type, text_of(member(condition, "message"))));
    }
  }
  return alarms;
}

Result<Json> unsettled_objects(const Session& session) {
  KEELSON_LET(inert, inert_namespaces(session));
  Json unsettled = Json::array();
  for (const resource::KindInfo& kind : session.kinds) {
    if (!kind.preferred) continue;
    KEELSON_TRY(session.for_each(kind.type, {}, [&](const Json& live) {
      const Named object = name_object(kind, live);
      const bool is_deleted = !member(live, "metadata", "deletionTimestamp").is_null();
      if (!is_deleted && inert.contains(object.ns)) return;
      const Readiness readiness = is_deleted ? deletion_of(live) : readiness_of(kind, live);
      std::vector<std::string> causes = alarms_of(kind, live);
      if (readiness.state != Readiness::State::ready) causes.push_back(readiness.why);
      if (causes.empty()) return;
      Json entry = object.to_json();
      entry["why"] = absl::StrJoin(causes, "; ");
      unsettled.push_back(std::move(entry));
    }));
  }
  return unsettled;
}

std::string size_text(const Json& bytes) {
  return fmt::format("{:.1f} MiB", bytes.get<double>() / (1 << 20));
}

std::string age_text(const Json& seconds) {
  const absl::Duration age = absl::Seconds(seconds.get<int64_t>());
  if (age == absl::ZeroDuration()) return "0s";
  return absl::FormatDuration(age < absl::Hours(1) ? age : absl::Trunc(age, absl::Minutes(1)));
}

std::vector<Columns::Row> status_facts(const Json& status) {
  std::vector<Columns::Row> rows;
  if (const Json& store = member(status, "store"); store.contains("keys")) {
    rows.push_back({"Revision", store["revision"].dump()});
    rows.push_back(
        {"Size", fmt::format("{} keys, {} with their history, {} on disk", store["keys"].dump(),
                             size_text(store["usedBytes"]), size_text(store["diskBytes"]))});
  } else if (store.contains("url")) {
    rows.push_back({"Store", escaped(text_of(store["url"]))});
    rows.push_back({"Revision", store["revision"].dump()});
  }
  for (const Json& instance : member(status, "instances")) {
    rows.push_back(
        {instance["leader"] == true ? "Leader" : "Instance",
         escaped(fmt::format("{} at {}", text_of(instance["name"]), text_of(instance["url"])))});
  }
  if (status.contains("store")) {
    const Json& backup = member(status, "lastBackup");
    rows.push_back({"Last backup", backup.is_null() ? "none; take one with `keelson backup FILE`"
                                                    : fmt::format("{} ago, at revision {}",
                                                                  age_text(backup["ageSeconds"]),
                                                                  backup["revision"].dump())});
  }
  if (const Json& archive = member(status, "archive"); !archive.is_null()) {
    rows.push_back(
        {"Archive", fmt::format("{}, {} behind, at revision {}", text_of(archive["directory"]),
                                age_text(archive["lagSeconds"]), archive["revision"].dump())});
  }
  return rows;
}

void print_section(std::string_view title, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  print(fmt::format("\n{}:\n", title));
  for (std::size_t i = 0; i < std::min(lines.size(), most_unsettled_lines); ++i) {
    print(fmt::format("  {}\n", escaped(lines[i])));
  }
  if (lines.size() > most_unsettled_lines) {
    print(fmt::format("  and {} more; -o yaml shows all\n", lines.size() - most_unsettled_lines));
  }
}

void print_status(const Json& status) {
  print(status["healthy"].get<bool>() ? paint(Colour::green, "Healthy") + "\n"
                                      : paint(Colour::red, "Needs attention") + "\n");
  print(Columns().format(status_facts(status)));
  print_section("Problems", status["problems"].get<std::vector<std::string>>());
  std::vector<std::string> unsettled;
  for (const Json& entry : member(status, "notConverged")) {
    const std::string_view ns = text_of(entry["namespace"]);
    unsettled.push_back(fmt::format("{} {}{}{}: {}", text_of(entry["kind"]), ns,
                                    ns.empty() ? "" : "/", text_of(entry["name"]),
                                    text_of(entry["why"])));
  }
  print_section("Not converged", unsettled);
  print_section("Kept, though the store knows no owner",
                status.value("strays", std::vector<std::string>()));
}

}  // namespace

Result<int> run_status(const StatusFlags& flags) {
  KEELSON_LET(connection, client::Connection::open(flags.target));
  KEELSON_LET(status, connection->call({.target = std::string(status_path)}));
  // `keelson etcd` has no controllers, and no objects.
  if (status.contains("controllers")) {
    KEELSON_LET(session, Session::open(flags.target));
    KEELSON_LET(unsettled, unsettled_objects(session));
    status["notConverged"] = std::move(unsettled);
  }
  const bool healthy = status["problems"].empty() && member(status, "notConverged").empty();
  status["healthy"] = healthy;
  if (flags.output.empty()) {
    print_status(status);
  } else {
    print(to_document(status, flags.output));
  }
  return healthy ? 0 : status_needs_attention;
}

}  // namespace keelson::cli
