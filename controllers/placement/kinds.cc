#include "controllers/placement/kinds.h"

#include <algorithm>

#include "api/cel/names.h"
#include "api/schema/cause.h"

namespace keelson::placement {
namespace {

constexpr int64_t max_selectors = 256;
constexpr int64_t max_names = 4096;

bool passes(const Selector::Expression& expression, const Labels& labels) {
  using Test = Selector::Expression::Test;
  const auto found = labels.find(expression.key);
  const bool exists = found != labels.end();
  if (expression.test == Test::exists) return exists;
  if (expression.test == Test::absent) return !exists;
  const bool listed = exists && std::ranges::count(expression.values, found->second) > 0;
  return listed == (expression.test == Test::in);
}

void check_name(names::Rule rule, const std::string& text, const std::string& field,
                std::vector<Cause>& causes) {
  for (const std::string& fault : rule(text)) causes.push_back(schema::invalid(field, text, fault));
}

controllers::Column ready_column(std::string name, std::string_view member) {
  return {std::move(name), fmt::format(R"(.status.conditions[?(@.type=="Ready")].{})", member)};
}

controllers::Column age_column() { return {"Age", ".metadata.creationTimestamp", "date"}; }

void describe_name(Fields& field, std::string& resource, std::string& ns, std::string& name) {
  field("resource", resource).doc("The kind's plural and group, as in processes.keelson.dev.");
  field("namespace", ns).doc("Absent if the kind is cluster-scoped.");
  field("name", name).doc("The object's name.");
}

}  // namespace

void Selector::Expression::fields(Fields& field) {
  field("key", key).required().doc("The label to test.");
  field("operator", test, {"In", "NotIn", "Exists", "DoesNotExist"}).required().doc("The test.");
  field("values", values).max(max_names).doc("For In and NotIn.");
  field.rule("(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
             "In and NotIn need values, and the other operators take none");
}

void Selector::fields(Fields& field) {
  field("matchLabels", labels).max(max_selectors).doc("Labels that must all be there.");
  field("matchExpressions", expressions).max(max_selectors).doc("Tests that must all hold.");
}

bool Selector::matches(const Labels& candidate) const {
  return std::ranges::includes(candidate, labels) &&
         std::ranges::all_of(expressions, [&](const auto& one) { return passes(one, candidate); });
}

bool any_matches(const std::vector<Selector>& selectors, const Labels& labels) {
  return std::ranges::any_of(selectors, [&](const Selector& one) { return one.matches(labels); });
}

void check_selectors(const std::vector<Selector>& selectors, const std::string& field,
                     std::vector<Cause>& causes) {
  for (size_t i = 0; i < selectors.size() && causes.size() < schema::max_causes; ++i) {
    const std::string labels = fmt::format("{}[{}].matchLabels", field, i);
    for (const auto& [key, value] : selectors[i].labels) {
      check_name(names::qualified_name, key, labels, causes);
      check_name(names::label_value, value, labels, causes);
    }
    const std::string tests = fmt::format("{}[{}].matchExpressions", field, i);
    for (const Selector::Expression& expression : selectors[i].expressions) {
      check_name(names::qualified_name, expression.key, tests, causes);
      for (const std::string& value : expression.values) {
        check_name(names::label_value, value, tests, causes);
      }
    }
  }
}

controllers::Kind Location::kind() {
  return {.group = own_group,
          .name = "Location",
          .namespaced = false,
          .doc = "An edge site. Placements choose it by its labels.",
          .short_names = {"loc"},
          .columns = {ready_column("Contact", "reason"), age_column()}};
}

void Location::Spec::fields(Fields& field) {
  field("silenceSeconds", silence)
      .min(1)
      .max(max_silence.count())
      .doc("A site that is not heard for this long is stale. It reports three times as often.");
}

void ClusterObjects::fields(Fields& field) {
  field("group", group).doc("The API group. Empty for the core group.");
  field("resource", resource).required().doc("The kind's plural, in lower case.");
  field("names", names).max(max_names).doc("Selects the objects with these names.");
  field("labelSelectors", selectors)
      .max(max_selectors)
      .doc("Also selects the objects that any of these matches. [{}] is all.");
  field.rule(
      "has(self.names) && size(self.names) > 0 || "
      "has(self.labelSelectors) && size(self.labelSelectors) > 0",
      "give names or labelSelectors; `labelSelectors: [{}]` selects all");
}

controllers::Kind Placement::kind() {
  return {.group = own_group,
          .name = "Placement",
          .namespaced = false,
          .doc = "Sends a copy of some objects to every matching Location.",
          .columns = {{"Objects", ".status.objects", "integer"},
                      {"Matching", ".status.matchingLocations", "integer"},
                      {"Up-to-date", ".status.upToDateLocations", "integer"},
                      {"Stale", ".status.staleLocations", "integer"},
                      ready_column("State", "reason"),
                      age_column()}};
}

void Placement::Spec::fields(Fields& field) {
  field("locationSelectors", locations)
      .required()
      .max(max_selectors)
      .doc("Where: the Locations that any of these matches. [{}] is all, and [] is none.");
  field("namespaceSelectors", namespaces)
      .max(max_selectors)
      .doc("What: the inert namespaces that any of these matches, with all that they hold.");
  field("clusterObjects", cluster_objects)
      .max(max_selectors)
      .doc("What else: cluster-scoped objects. Definitions travel with their objects unasked.");
}

void Placement::Status::fields(Fields& field) {
  field("objects", objects).always().doc("How many it sends, with namespaces and definitions.");
  field("matchingLocations", matching).always().doc("How many Locations it sends them to.");
  field("upToDateLocations", up_to_date)
      .always()
      .doc("Those that are in contact, hold the present objects, and have none left to remove.");
  field("staleLocations", stale).always().doc("Those that are not in contact.");
}

controllers::Kind Mailbox::kind() {
  return {.group = own_group,
          .name = "Mailbox",
          .plural = "mailboxes",
          .namespaced = false,
          .doc = "What one Location should run, and what it has reported. Read-only.",
          .columns = {{"Contact", ".status.contact"},
                      {"Objects", ".status.objects", "integer"},
                      {"Up-to-date", ".status.upToDate", "integer"},
                      {"Placements", ".spec.placements"}}};
}

void Mailbox::Wanted::fields(Fields& field) {
  describe_name(field, resource, ns, name);
  field("generation", generation).doc("The object's generation on the hub.");
  field("placements", placements).doc("The Placements that send it here.");
}

void Mailbox::Reported::fields(Fields& field) {
  describe_name(field, resource, ns, name);
  field("state", state, state_names()).always().doc("What the site has done about the object.");
  field("message", message).doc("Why, for a person.");
  field("generation", generation).doc("The generation on the hub that this report is about.");
  field("upToDate", up_to_date).always().doc("The site holds the object as it is now on the hub.");
  field("ready", ready).always().doc("It is up to date, and Ready if its kind has a status.");
  field("status", status).doc("The status of the site's copy.");
}

void Mailbox::Spec::fields(Fields& field) {
  field("placements", placements).doc("The Placements that match the Location.");
  field("objects", objects).doc("What they send. Read each body from the object itself.");
}

void Mailbox::Status::fields(Fields& field) {
  field("contact", contact).doc("Online, Silent or OtherHub.");
  field("lastHeard", last_heard).doc("When a silent site last reported, if this hub has heard it.");
  field("objects", objects).always().doc("How many objects the site should hold.");
  field("upToDate", up_to_date).always().doc("How many of them it last reported as applied.");
  field("reports", reports).doc("What the site last said of each object.");
}

Json mailbox_definition() {
  Json definition = controllers::definition_of<Mailbox>();
  definition["spec"]["versions"][0].erase("subresources");
  return definition;
}

std::vector<Cause> check_placement(const Json& object) {
  const auto spec = controllers::decode_fields<Placement::Spec>(resource::member(object, "spec"));
  if (!spec) return {schema::invalid_unshown("spec", spec.error().message)};
  std::vector<Cause> causes;
  check_selectors(spec->locations, "spec.locationSelectors", causes);
  check_selectors(spec->namespaces, "spec.namespaceSelectors", causes);
  for (size_t i = 0; i < spec->cluster_objects.size(); ++i) {
    const ClusterObjects& rule = spec->cluster_objects[i];
    const auto at = [&](std::string_view member) {
      return fmt::format("spec.clusterObjects[{}].{}", i, member);
    };
    if (!rule.group.empty()) check_name(names::dns_subdomain, rule.group, at("group"), causes);
    check_name(names::dns_1035_label, rule.resource, at("resource"), causes);
    check_selectors(rule.selectors, at("labelSelectors"), causes);
  }
  return causes;
}

std::vector<Cause> check_mailbox(const Json& /*object*/) {
  return {schema::forbidden("kind", "a Mailbox is read-only: change a Placement or a Location")};
}

}  // namespace keelson::placement
