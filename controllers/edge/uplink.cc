#include "controllers/edge/uplink.h"

#include "controllers/placement/kinds.h"

namespace keelson::edge {
namespace {

constexpr size_t max_problems = 50;

Uplink::Status uplink_status(const Standing& standing,
                             const std::map<std::string, placement::Report>& reports) {
  using placement::State;
  Uplink::Status status{standing.location, standing.hub_id};
  for (const auto& [key, report] : reports) {
    if (report.digest != 0) ++status.objects;
    if (report.state == State::applied) {
      ++status.applied;
    } else if (!report.message.empty() && status.problems.size() < max_problems) {
      status.problems.push_back(
          fmt::format("{}: {}", placement::ObjectKey::parse(key).title(), report.message));
    }
  }
  return status;
}

controllers::Condition uplink_readiness(const Standing& standing, const Uplink::Status& status) {
  using Holds = controllers::Condition::Status;
  if (standing.trouble) {
    return {"Ready", Holds::no, standing.trouble->reason, standing.trouble->message};
  }
  if (status.applied == status.objects) return {"Ready", Holds::yes, "UpToDate"};
  return {"Ready", Holds::no, "NotApplied",
          fmt::format("{} of {} objects are applied; status.problems says why", status.applied,
                      status.objects)};
}

}  // namespace

controllers::Kind Uplink::kind() {
  return {.group = placement::own_group,
          .name = "Uplink",
          .namespaced = false,
          .doc = "How an edge site stands with its hub. The site keeps one, named hub.",
          .columns = {{"Location", ".status.location"},
                      {"State", R"(.status.conditions[?(@.type=="Ready")].reason)"},
                      {"Objects", ".status.objects", "integer"},
                      {"Applied", ".status.applied", "integer"}}};
}

void Uplink::Status::fields(controllers::Fields& field) {
  field("location", location).doc("The Location that this site's credential speaks for.");
  field("hubId", hub_id).doc("The store that it follows.");
  field("objects", objects).always().doc("How many objects its mailbox holds.");
  field("applied", applied).always().doc("How many of them are in place.");
  field("problems", problems).doc("The first objects that are not, or that have yet to go.");
}

Result<> store_uplink(resource::Client& client, const Standing& standing,
                      const std::map<std::string, placement::Report>& reports) {
  const resource::Type& type = controllers::type_of<Uplink>();
  KEELSON_LET(found, client.find({type, {}, uplink_name}));
  KEELSON_LET(stored, found ? resource::Reply<controllers::Json>(tl::in_place, std::move(*found))
                            : client.create(type, {{"metadata", {{"name", uplink_name}}}}));
  KEELSON_LET(uplink, controllers::decode<Uplink>(stored));
  uplink.status = uplink_status(standing, reports);
  uplink.observed_generation = uplink.metadata.generation;
  controllers::Condition ready = uplink_readiness(standing, uplink.status);
  ready.observed_generation = uplink.metadata.generation;
  controllers::set_condition(uplink.conditions, std::move(ready),
                             std::chrono::floor<Time::duration>(std::chrono::system_clock::now()));
  controllers::Json wanted = controllers::encode(uplink).to_json();
  if (wanted["status"] != stored["status"])
    KEELSON_TRY(client.update_status(type, std::move(wanted)));
  return {};
}

}  // namespace keelson::edge
