// The questions that a caller may ask about itself: `kubectl auth whoami` and `can-i`.
#include <algorithm>

#include "api/rest/body.h"
#include "api/rest/call.h"
#include "api/rest/documents.h"

namespace keelson::rest {
namespace {

bool is_admin(const resource::Caller& caller) { return caller.role == resource::Role::admin; }

Json identity_of(const resource::Caller& caller) {
  const std::string role = fmt::format("keelson:{}", resource::role_name(caller.role));
  return {{"userInfo",
           {{"username", caller.name}, {"groups", Json::array({role, "system:authenticated"})}}}};
}

Reply<Json> access_of(const resource::Caller& caller, const Json& spec) {
  const Json& to_object = resource::member(spec, "resourceAttributes");
  const Json& to_path = resource::member(spec, "nonResourceAttributes");
  if (to_object.is_null() == to_path.is_null()) {
    return resource::invalid(
        "authorization.k8s.io", "SelfSubjectAccessReview", "",
        {schema::required(
            "spec.resourceAttributes",
            "exactly one of nonResourceAttributes or resourceAttributes must be specified")});
  }
  const auto text = [&](std::string_view name) {
    return resource::text_of(resource::member(to_path.is_null() ? to_object : to_path, name));
  };
  const bool allowed =
      to_path.is_null()
          ? resource::is_allowed(caller, {text("verb"), text("group"), text("resource"),
                                          text("subresource"), text("namespace"), text("name")})
          : is_admin(caller) || (text("verb") == "get" && !text("path").starts_with("/keelson/"));
  return Json{{"allowed", allowed}};
}

Json rule(Json verbs, std::string_view group, std::string_view plural) {
  return {{"verbs", std::move(verbs)},
          {"apiGroups", Json::array({group})},
          {"resources", Json::array({plural})}};
}

Reply<Json> rules_for(const resource::Caller& caller, resource::Catalog& catalog) {
  Json rules = Json::array();
  Json paths;
  if (is_admin(caller)) {
    rules.push_back(rule(Json::array({"*"}), "*", "*"));
    paths = {{"verbs", Json::array({"*"})}, {"nonResourceURLs", Json::array({"*"})}};
  } else {
    KEELSON_LET(kinds, catalog.all());
    for (const resource::KindPtr& kind : kinds) {
      const resource::Type& type = kind->info.type;
      if (!kind->info.preferred ||
          !resource::is_allowed(caller, {"get", type.group, type.plural})) {
        continue;
      }
      rules.push_back(rule({"get", "list", "watch"}, type.group, type.plural));
    }
    paths = {{"verbs", Json::array({"get"})},
             {"nonResourceURLs", {"/api", "/api/*", "/apis", "/apis/*", "/openapi/*", "/version"}}};
  }
  return Json{{"resourceRules", std::move(rules)},
              {"nonResourceRules", Json::array({std::move(paths)})},
              {"incomplete", false}};
}

}  // namespace

Reply<> answer_review(const Service& service, const Call& call) {
  const resource::KindInfo& info =
      *std::ranges::find(review_kinds(), call.ref.type, &resource::KindInfo::type);
  KEELSON_LET(body, parse_body(media_type_of(call.request()), call.body));
  const Json& spec = resource::member(body.value, "spec");
  KEELSON_LET(status, info.kind == "SelfSubjectAccessReview" ? access_of(call.caller, spec)
                      : info.kind == "SelfSubjectRulesReview"
                          ? rules_for(call.caller, service.engine.catalog())
                          : Reply<Json>(identity_of(call.caller)));
  Json review = {{"apiVersion", info.type.api_version()},
                 {"kind", info.kind},
                 {"metadata", Json::object()},
                 {"status", std::move(status)}};
  if (spec.is_object()) review["spec"] = spec;
  call.exchange->respond(json_response(201, review));
  return {};
}

}  // namespace keelson::rest
