#include "tests/controllers/support/widgets.h"

#include <algorithm>

namespace keelson::controllers {
namespace {

class Scripted final : public Controller<Widget, Planner, Effect> {
 public:
  explicit Scripted(Script script) : Controller(script.name), script_(std::move(script)) {}

  void setup(Setup& setup) override {
    setup.defines<Part>();
    if (script_.setup) script_.setup(setup);
  }
  Result<Planner> measure(const Subject& widget, Context& context) override {
    return script_.measure ? script_.measure(widget, context) : Planner();
  }
  void plan(const Subject& widget, const Planner& planner, Plan& plan) const override {
    if (planner) planner(plan);
    if (script_.plan) script_.plan(widget, plan);
  }
  Result<> actuate(const Effect& effect, Context& context) override { return effect(context); }
  Result<std::vector<Tagged<Effect>>> survey(Context& context) override {
    return script_.survey ? script_.survey() : Controller::survey(context);
  }
  void forget(const Metadata& last) override {
    if (script_.forget) script_.forget(last);
  }

 private:
  Script script_;
};

void plan_parts(const Resource<Widget>& widget, const std::vector<Resource<Part>>& parts,
                WidgetPlan& plan) {
  std::map<std::string, std::optional<Resource<Part>>> found;
  for (const Resource<Part>& part : parts) found[part.metadata.name] = part;
  plan.parallel([&] {
    for (int i = 0; i < widget.spec.parts; ++i) {
      const std::string name = fmt::format("{}-{}", widget.metadata.name, i);
      plan.ensure(found[name], Resource<Part>(name, {.colour = widget.spec.source}));
      found.erase(name);
    }
    for (const auto& [name, spare] : found) plan.remove(*spare);
  });
  plan.status.parts = static_cast<int>(parts.size());
}

}  // namespace

std::shared_ptr<Reconciler> scripted(Script script) {
  return std::make_shared<Scripted>(std::move(script));
}

Script part_keeper() {
  return {.setup = [](Setup& setup) { setup.owns<Part>(); },
          .measure = [](const Resource<Widget>& widget, Context& context) -> Result<Planner> {
            KEELSON_LET(parts, context.owned<Part>());
            return [widget, parts](WidgetPlan& plan) { plan_parts(widget, parts, plan); };
          }};
}

std::unique_ptr<Testbed> testbed(std::vector<Script> scripts, Mishap* mishap) {
  const auto make = [scripts = std::move(scripts)] {
    Controllers all;
    for (const Script& script : scripts) all.push_back(scripted(script));
    return all;
  };
  return test::must(Testbed::open({.controllers = make, .mishap = mishap}));
}

Effect doing(std::function<void()> act) {
  return [act = std::move(act)](Context&) {
    act();
    return Result<>();
  };
}

std::vector<std::string> descriptions(const std::vector<PlannedStep>& steps) {
  std::vector<std::string> all;
  std::ranges::transform(steps, std::back_inserter(all), &PlannedStep::description);
  return all;
}

std::vector<std::string> names_of(resource::Client& client, const resource::Type& type) {
  std::vector<std::string> names;
  const resource::List list = granted(client.list(type));
  names.reserve(list.items.size());
  for (const Json& item : list.items) names.emplace_back(resource::name_of(item));
  return names;
}

std::vector<std::string> events_in(resource::Client& client) {
  std::vector<std::string> lines;
  const resource::List list = granted(client.list(resource::types::events()));
  lines.reserve(list.items.size());
  for (const Json& event : list.items) {
    lines.push_back(fmt::format("{} {}: {}", event.value("type", ""), event.value("reason", ""),
                                event.value("message", "")));
  }
  return lines;
}

ControllerStats stats_of(const Runtime& runtime, std::string_view controller) {
  const std::vector<ControllerStats> all = runtime.stats();
  return all.at(std::ranges::find(all, controller, &ControllerStats::name) - all.begin());
}

void make_namespace(resource::Client& client, const std::string& name, bool inert) {
  Json ns{{"metadata", {{"name", name}}}};
  if (inert) ns["metadata"]["labels"][std::string(resource::inert_label)] = "true";
  granted(client.create(resource::types::namespaces(), std::move(ns)));
}

}  // namespace keelson::controllers
