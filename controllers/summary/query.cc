#include "controllers/summary/query.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "api/schema/cause.h"

namespace keelson::summary {
namespace {

using cel::Kind;
using placement::Item;
using placement::Site;

enum Variable : size_t { of_location, of_object, of_report, of_status, variable_count };

constexpr size_t max_cell_bytes = 256;

std::vector<cel::Variable> variables() {
  const cel::TypePtr text = cel::plain(Kind::string);
  cel::Type location{Kind::object};
  cel::add_field(location, "name", text);
  cel::add_field(location, "labels", cel::map_of(text, text));
  cel::Type report{Kind::object};
  cel::add_field(report, "state", text);
  cel::add_field(report, "message", text);
  cel::add_field(report, "upToDate", cel::plain(Kind::boolean));
  cel::add_field(report, "ready", cel::plain(Kind::boolean));
  cel::add_field(report, "generation", cel::plain(Kind::int64));
  return {{"location", std::make_shared<const cel::Type>(std::move(location))},
          {"object"},
          {"report", std::make_shared<const cel::Type>(std::move(report))},
          {"status"}};
}

// What an expression may give, besides what only a run can tell.
struct Expected {
  std::vector<Kind> kinds;
  std::string_view words;
};

class Compiler {
 public:
  std::optional<cel::Program> compile(const std::string& field, const std::string& source,
                                      const Expected& expected) {
    auto program = cel::Program::compile(source, variables_);
    if (!program) {
      causes.push_back(schema::invalid(field, source, program.error()));
      return std::nullopt;
    }
    const cel::Type& whole = program->result_type();
    const cel::Type& type = whole.kind == Kind::optional ? *whole.element : whole;
    if (type.kind != Kind::dyn && std::ranges::count(expected.kinds, type.kind) == 0) {
      causes.push_back(schema::invalid(
          field, source,
          fmt::format("must give {}, and gives {}", expected.words, cel::type_name(whole))));
    }
    return std::move(*program);
  }

  void name_column(const std::string& field, const std::string& name) {
    if (!names_.insert(name).second) causes.push_back(schema::duplicate(field, name));
  }

  std::vector<Cause> causes;

 private:
  const std::vector<cel::Variable> variables_ = variables();
  std::set<std::string> names_;
};

Json report_variable(const Site& site, const Item& item) {
  const placement::Report none;
  const placement::Report* found = site.report_on(item.key);
  const placement::Report& report = found != nullptr ? *found : none;
  const bool up_to_date = site.has_applied(item);
  // What the site says of an earlier body says nothing of this one.
  const auto state = report.digest == item.digest ? report.state : placement::State::pending;
  return {{"state", placement::state_names()[static_cast<size_t>(state)]},
          {"message", report.message},
          {"upToDate", up_to_date},
          {"ready", up_to_date && report.ready},
          {"generation", report.generation}};
}

Json status_variable(const Site& site, const Item& item) {
  const placement::Report* report = site.report_on(item.key);
  if (report == nullptr || report->status.empty()) return Json::object();
  return Json::parse(report->status, nullptr, false);
}

tl::unexpected<Error> failure_in(std::string_view column, std::string_view why) {
  return fail(Code::invalid_argument, "{}: {}", column, schema::shorten(why, max_cell_bytes));
}

// Null counts as false, as an absent optional gives it.
Result<bool> as_condition(std::string_view column, const Json& value) {
  if (value.is_boolean() || value.is_null()) return value == true;
  return failure_in(column, fmt::format("gives a {}, not a bool", value.type_name()));
}

Result<Json> as_cell(std::string_view column, Json value) {
  if (value.is_structured()) return failure_in(column, "gives a list or a map");
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    return failure_in(column, "gives a number that is not finite");
  }
  if (resource::text_of(value).size() > max_cell_bytes) {
    return failure_in(column, fmt::format("gives more than {} bytes", max_cell_bytes));
  }
  return {tl::in_place, std::move(value)};
}

Result<std::optional<Number>> as_value(const Aggregate& aggregate, const Json& value) {
  if (aggregate.function == Function::count) {
    KEELSON_LET(counts, as_condition(aggregate.name, value));
    return counts ? std::optional<Number>(1) : std::nullopt;
  }
  if (value.is_null()) return std::nullopt;
  if (value.is_number() && std::isfinite(value.get<double>())) return value.get<Number>();
  return failure_in(aggregate.name, "does not give a finite number");
}

}  // namespace

Result<Query> Query::compile(StatusSummary::Spec spec) {
  const Expected condition{{Kind::boolean}, "a bool"};
  const Expected number{{Kind::int64, Kind::uint64, Kind::real}, "a number"};
  const Expected cell{{Kind::string, Kind::boolean, Kind::int64, Kind::uint64, Kind::real,
                       Kind::timestamp, Kind::duration, Kind::null},
                      "a string, a number or a bool"};
  Compiler compiler;
  placement::check_selectors(spec.locations, "spec.locationSelectors", compiler.causes);
  placement::check_selectors(spec.objects.selectors, "spec.objects.labelSelectors",
                             compiler.causes);
  Query query;
  query.programs_.push_back(
      spec.filter.empty() ? std::nullopt : compiler.compile("spec.filter", spec.filter, condition));
  for (size_t i = 0; i < spec.group_by.size(); ++i) {
    compiler.name_column(fmt::format("spec.groupBy[{}].name", i), spec.group_by[i].name);
    query.programs_.push_back(compiler.compile(fmt::format("spec.groupBy[{}].expression", i),
                                               spec.group_by[i].expression, cell));
  }
  for (size_t i = 0; i < spec.aggregates.size(); ++i) {
    const Aggregate& aggregate = spec.aggregates[i];
    compiler.name_column(fmt::format("spec.aggregates[{}].name", i), aggregate.name);
    const std::string field = fmt::format("spec.aggregates[{}].expression", i);
    const bool counts = aggregate.function == Function::count;
    auto& program = query.programs_.emplace_back();
    if (!aggregate.expression.empty()) {
      program = compiler.compile(field, aggregate.expression, counts ? condition : number);
    } else if (!counts) {
      compiler.causes.push_back(schema::required(field, "only Count can do without one"));
    }
  }
  if (!compiler.causes.empty()) {
    return fail(Error{Code::invalid_object, schema::describe(compiler.causes), compiler.causes});
  }
  query.spec_ = std::move(spec);
  return query;
}

bool Query::reads(size_t variable) const {
  return std::ranges::any_of(programs_,
                             [&](const auto& one) { return one && one->reads(variable); });
}

bool Query::covers(const Site& site, const Item& item) const {
  const Objects& wanted = spec_.objects;
  const auto allows = [](const std::string& only, std::string_view actual) {
    return only.empty() || only == actual;
  };
  const auto selects = [](const std::vector<placement::Selector>& any, const auto& labels) {
    return any.empty() || placement::any_matches(any, labels);
  };
  const auto sends = [&](const placement::LoadPtr& load) {
    return load->placement == wanted.placement && find_item(load->items, item.key) != nullptr;
  };
  const std::string_view resource = item.name.resource;
  // A viewer could learn a Secret's labels from the tables that select by them.
  const placement::Labels hidden;
  const bool is_secret = resource == resource::types::secrets().plural;
  return (allows(wanted.resource, resource) ||
          wanted.resource == resource.substr(0, resource.find('.'))) &&
         allows(wanted.ns, item.name.ns) && allows(wanted.name, item.name.name) &&
         selects(wanted.selectors, is_secret ? hidden : item.labels) &&
         selects(spec_.locations, site.location.labels) &&
         (wanted.placement.empty() || std::ranges::any_of(site.bundle->loads, sends));
}

Result<std::optional<Contribution>> Query::evaluate(const Site& site, const Item& item) const {
  Json location;
  if (reads(of_location))
    location = {{"name", site.location.name}, {"labels", site.location.labels}};
  const Json report = reads(of_report) ? report_variable(site, item) : Json();
  const Json status = reads(of_status) ? status_variable(site, item) : Json();
  const std::array<const Json*, variable_count> arguments{&location, &item.shown, &report, &status};

  cel::Budget budget{max_input_cost};
  auto program = programs_.begin();
  const auto run_next = [&](std::string_view column) -> Result<Json> {
    const std::optional<cel::Program>& next = *program++;
    if (!next) return {tl::in_place, true};
    auto value = next->evaluate(arguments, budget);
    if (!value) return failure_in(column, value.error().message);
    return {tl::in_place, std::move(*value)};
  };

  KEELSON_LET(verdict, run_next("filter"));
  KEELSON_LET(passes, as_condition("filter", verdict));
  if (!passes) return std::nullopt;
  Contribution contribution;
  for (const Grouping& grouping : spec_.group_by) {
    KEELSON_LET(value, run_next(grouping.name));
    KEELSON_LET(cell, as_cell(grouping.name, std::move(value)));
    contribution.group.push_back(std::move(cell));
  }
  for (const Aggregate& aggregate : spec_.aggregates) {
    KEELSON_LET(value, run_next(aggregate.name));
    KEELSON_LET(number, as_value(aggregate, value));
    contribution.values.push_back(number);
  }
  return contribution;
}

std::vector<Cause> check_summary(const Json& object) {
  auto spec = controllers::decode_fields<StatusSummary::Spec>(resource::member(object, "spec"));
  if (!spec) return {schema::invalid_unshown("spec", spec.error().message)};
  const Result<Query> query = Query::compile(std::move(*spec));
  return query ? std::vector<Cause>() : query.error().causes;
}

}  // namespace keelson::summary
