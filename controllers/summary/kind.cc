#include "controllers/summary/kind.h"

namespace keelson::summary {
namespace {

constexpr int64_t max_columns = 16;
constexpr int64_t max_expression_bytes = 4096;

void describe_column(Fields& field, std::string& name) {
  field("name", name).required().min(1).max(63).doc("The heading of its column.");
}

}  // namespace

controllers::Kind StatusSummary::kind() {
  return {.group = placement::own_group,
          .name = "StatusSummary",
          .plural = "statussummaries",
          .namespaced = false,
          .doc = "A table over what the sites report: one input for each object at each site.",
          .short_names = {"summary", "summaries"},
          .columns = {{"Reporting", ".status.reportingLocations", "integer"},
                      {"Stale", ".status.staleLocations", "integer"},
                      {"Errors", ".status.failedReports", "integer"},
                      {"Columns", ".status.columns"},
                      {"Rows", ".status.rows"}}};
}

void Objects::fields(Fields& field) {
  field("placement", placement).doc("Only what this Placement sends, where it sends it.");
  field("resource", resource)
      .pattern("^[a-z0-9.-]*$")
      .doc("Only this kind, by its plural, with or without its group: processes.keelson.dev.");
  field("namespace", ns).doc("Only objects in this namespace.");
  field("name", name).doc("Only objects with this name.");
  field("labelSelectors", selectors).doc("Only objects that any of these matches.");
}

void Grouping::fields(Fields& field) {
  describe_column(field, name);
  field("expression", expression)
      .required()
      .max(max_expression_bytes)
      .doc("CEL that gives a string, a number, a bool or null.");
}

void Aggregate::fields(Fields& field) {
  describe_column(field, name);
  field("function", function, {"Count", "Sum", "Min", "Max", "Average"})
      .required()
      .doc("How to combine the inputs of a group.");
  field("expression", expression)
      .max(max_expression_bytes)
      .doc("CEL that gives a number, or null to skip the input. For Count: a condition, or none.");
}

void RowError::fields(Fields& field) {
  field("message", message).doc("Which expression failed, and why.");
  field("count", count).doc("For how many inputs.");
}

void StatusSummary::Spec::fields(Fields& field) {
  field("objects", objects).doc("Which of the delivered objects to look at. Absent: all.");
  field("locationSelectors", locations).doc("Only sites that any of these matches. Absent: all.");
  field("filter", filter)
      .max(max_expression_bytes)
      .doc("A CEL condition on location, object, report and status. Absent: every input counts.");
  field("groupBy", group_by).max(max_columns).doc("Inputs that agree on all of these share a row.");
  field("aggregates", aggregates).required().min(1).max(max_columns).doc("The other columns.");
  field("limit", limit).min(1).max(max_rows).doc("The most rows to show.");
}

void StatusSummary::Status::fields(Fields& field) {
  field("columns", columns).doc("The names in groupBy, and then those in aggregates.");
  field("rows", rows)
      .always()
      .with({{"items", {{"items", {{"nullable", true}}}}}})
      .doc("A list of cells for each group, ordered by the group's values.");
  field("groups", groups).always().doc("How many rows there are, shown or not.");
  field("locations", locations).always().doc("The sites that should hold any of the objects.");
  field("reportingLocations", reporting).always().doc("Those whose reports are in the table.");
  field("staleLocations", stale).always().doc("Those that are not in contact, and are left out.");
  field("staleNames", stale_names).doc("The first of the stale Locations.");
  field("failedReports", failed).always().doc("Inputs left out because an expression failed.");
  field("errors", errors).doc("The first of those failures.");
}

}  // namespace keelson::summary
