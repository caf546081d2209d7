#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "controllers/deletion/deletion.h"
#include "controllers/deletion/emptying.h"

namespace keelson::deletion {
namespace {

using controllers::Condition;
using controllers::Json;
using controllers::Object;

std::vector<std::string> content_finalizers(const Object& ns) {
  return controllers::decode_fields<std::vector<std::string>>(
             resource::member(ns.content, "spec", "finalizers"))
      .value_or(std::vector<std::string>());
}

bool awaits_emptying(const Object& ns) {
  return std::ranges::count(content_finalizers(ns), resource::finalizers::namespace_content) > 0;
}

std::string tally(const std::map<std::string, int>& counts, std::string_view verb) {
  return absl::StrJoin(counts, ", ", [&](std::string* out, const auto& count) {
    *out += fmt::format("{} {} {} resource instances", count.first, verb, count.second);
  });
}

// Says what the namespace is waiting for, under the names that Kubernetes uses.
void plan_report(const Object& ns, const Contents& contents, controllers::Plan& plan) {
  std::map<std::string, int> kinds;
  std::map<std::string, int> finalizers;
  for (const auto& object : contents) {
    ++kinds[object->kind->type.qualified_name()];
    for (const std::string& finalizer : object->metadata.finalizers) ++finalizers[finalizer];
  }
  const auto stored = controllers::decode_fields<std::vector<Condition>>(
                          resource::member(ns.content, "status", "conditions"))
                          .value_or(std::vector<Condition>());
  std::vector<Condition> conditions = stored;
  const auto set = [&](std::string type, bool holds, std::string reason, std::string message) {
    controllers::set_condition(
        conditions,
        {std::move(type), holds ? Condition::Status::yes : Condition::Status::no, std::move(reason),
         std::move(message)},
        plan.now());
  };
  if (contents.empty()) {
    set("NamespaceContentRemaining", false, "ContentRemoved", "All content is gone");
    set("NamespaceFinalizersRemaining", false, "ContentHasNoFinalizers", "All content is gone");
  } else {
    set("NamespaceContentRemaining", true, "SomeResourcesRemain", tally(kinds, "has"));
    set("NamespaceFinalizersRemaining", true, "SomeFinalizersRemain", tally(finalizers, "in"));
  }
  if (conditions == stored) return;
  Json patch;
  patch["status"]["conditions"] = controllers::encode_fields(conditions);
  plan.write("Report what remains in " + ns.title(),
             resource::Write::patch(ns.ref(), std::move(patch), resource::Subresource::status));
}

class NamespaceRemover final : public controllers::Controller<Object, Contents> {
 public:
  NamespaceRemover() : Controller("namespace-remover") {}

  void setup(controllers::Setup& setup) override {
    declare_container(setup, resource::types::namespaces(), "Namespace",
                      [](const Object& object) { return object.metadata.ns; });
  }

  // The server refuses new objects in a terminating namespace, so an empty one stays empty.
  Result<Contents> measure(const Object& ns, controllers::Context& context) override {
    Contents contents;
    if (!awaits_emptying(ns)) return contents;
    KEELSON_TRY(context.catch_up());
    const auto kinds = context.kinds();
    for (const controllers::KindPtr& kind : *kinds) {
      if (!kind->namespaced) continue;
      KEELSON_LET(objects, context.fetch_metadata(kind, ns.metadata.name));
      std::ranges::move(objects, std::back_inserter(contents));
    }
    return contents;
  }

  void plan(const Object& ns, const Contents& contents, Plan& plan) const override {
    if (!awaits_emptying(ns) || plan_emptying(contents, plan)) return;
    if (!contents.empty()) return plan_report(ns, contents, plan);

    std::vector<std::string> others = content_finalizers(ns);
    std::erase(others, resource::finalizers::namespace_content);
    Json patch;
    patch["spec"]["finalizers"] = others;
    plan.transaction("Finish deleting " + ns.title(),
                     [&] {
                       plan_report(ns, contents, plan);
                       plan.write({}, resource::Write::patch(ns.ref(), std::move(patch),
                                                             resource::Subresource::finalize));
                     })
        .destructive();
  }
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_namespace_remover() {
  return std::make_shared<NamespaceRemover>();
}

}  // namespace keelson::deletion
