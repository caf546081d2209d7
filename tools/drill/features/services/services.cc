#include "tools/drill/features/services/services.h"

#include <mutex>
#include <set>
#include <thread>

#include "api/net/http_client.h"
#include "controllers/runtime/typed_client.h"
#include "controllers/service/address.h"
#include "controllers/service/kind.h"

// Or ldns defines `bool` as a macro.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

namespace keelson::drill {
namespace {

constexpr int most_callers = 64;
constexpr std::chrono::milliseconds pause_after_failure(50);

// Callers that each make one request after another, every one on a new connection.
class Traffic {
 public:
  void set(const net::Endpoint& endpoint, int64_t callers) {
    for (std::jthread& caller : callers_) caller.request_stop();
    callers_.clear();
    for (int64_t i = 0; i < callers; ++i) {
      callers_.emplace_back([this, endpoint](const std::stop_token& stop) {
        while (!stop.stop_requested()) call(endpoint);
      });
    }
  }

  [[nodiscard]] Json figures() const {
    const std::lock_guard lock(mutex_);
    return {{"served", served_},
            {"failed", failed_},
            {"firstFailure", first_failure_},
            {"answers", answers_}};
  }

 private:
  static Result<std::string> request(const net::Endpoint& endpoint) {
    KEELSON_LET(client, net::HttpClient::create(endpoint));
    // The client never sends a POST a second time.
    KEELSON_LET(response, client->send({.method = "POST", .timeout = std::chrono::seconds(20)}));
    if (response.status != 200) return fail(Code::unavailable, "status {}", response.status);
    return std::move(response.body);
  }

  void call(const net::Endpoint& endpoint) {
    const Result<std::string> answer = request(endpoint);
    std::unique_lock lock(mutex_);
    if (answer) {
      ++served_;
      if (answers_.size() < most_answers || answers_.contains(*answer)) ++answers_[*answer];
      return;
    }
    if (failed_++ == 0) first_failure_ = answer.error().message;
    lock.unlock();
    std::this_thread::sleep_for(pause_after_failure);
  }

  static constexpr size_t most_answers = 1000;
  mutable std::mutex mutex_;
  int64_t served_ = 0;
  int64_t failed_ = 0;
  std::string first_failure_;
  std::map<std::string, int64_t> answers_;
  std::vector<std::jthread> callers_;
};

Step read_traffic(Arguments& arguments) {
  return [actor = arguments.actor("actor", {Ability::objects}), name = arguments.text("service"),
          callers = arguments.number("callers", 0, most_callers, 4)](Drill& drill) -> Result<> {
    KEELSON_LET(client, drill.actor(actor).client());
    KEELSON_LET(found, controllers::TypedClient<service::Service>(*client).get(name));
    if (!found || found->status.ports.empty()) {
      return fail(Code::not_found, "Service {} has no port yet; wait until it is Ready", name);
    }
    const auto port = static_cast<uint16_t>(found->status.ports.front().port);
    drill.state<Traffic>().set({.host = service::loopback_host, .port = port}, callers);
    drill.say(fmt::format("{} callers send requests to Service {}", callers, name));
    return {};
  };
}

// The first label of each target, as a resolver sees them.
Result<std::set<std::string>> resolve_servers(const std::string& server, const std::string& name) {
  KEELSON_LET(endpoint, net::Endpoint::parse("http://" + server));
  const std::unique_ptr<ldns_resolver, void (*)(ldns_resolver*)> resolver(ldns_resolver_new(),
                                                                          ldns_resolver_deep_free);
  using Field = std::unique_ptr<ldns_rdf, void (*)(ldns_rdf*)>;
  const Field address(ldns_rdf_new_frm_str(LDNS_RDF_TYPE_A, endpoint.host.c_str()),
                      ldns_rdf_deep_free);
  const Field owner(ldns_dname_new_frm_str(name.c_str()), ldns_rdf_deep_free);
  if (!address || !owner) return fail(Code::unavailable, "cannot ask {} about {}", server, name);
  ldns_resolver_push_nameserver(resolver.get(), address.get());
  ldns_resolver_set_port(resolver.get(), endpoint.port);
  ldns_resolver_set_timeout(resolver.get(), {.tv_sec = 1});
  ldns_resolver_set_retry(resolver.get(), 1);
  const std::unique_ptr<ldns_pkt, void (*)(ldns_pkt*)> reply(
      ldns_resolver_query(resolver.get(), owner.get(), LDNS_RR_TYPE_SRV, LDNS_RR_CLASS_IN, 0),
      ldns_pkt_free);
  if (!reply) return fail(Code::unavailable, "{} does not answer about {}", server, name);

  std::set<std::string> targets;
  const ldns_rr_list* records = ldns_pkt_answer(reply.get());
  for (size_t i = 0; i < ldns_rr_list_rr_count(records); ++i) {
    const uint8_t* target = ldns_rdf_data(ldns_rr_rdf(ldns_rr_list_rr(records, i), 3));
    targets.emplace(target + 1, target + 1 + target[0]);
  }
  return targets;
}

Result<Json> ask_dns(Drill& /*drill*/, const Question& question) {
  KEELSON_LET(client, question.actor.client());
  KEELSON_LET(services, controllers::TypedClient<service::Service>(*client).list());
  Json answers = Json::object();
  for (const service::ServiceObject& one : services) {
    if (one.spec.ports.empty() || !one.is(service::listening_condition)) continue;
    const std::string name =
        fmt::format("_{}._tcp.{}", one.spec.ports.front().name, one.status.name);
    KEELSON_LET(targets, resolve_servers(one.status.dns, name));
    answers[one.metadata.name] = targets;
  }
  return answers;
}

}  // namespace

void add_services(Registry& registry) {
  registry.workloads["web"] = run_web;
  registry.workloads["burn"] = run_burn;
  registry.steps["traffic"] = {"service", read_traffic};
  registry.facts["traffic"] = [](Drill& drill, const Question& /*question*/) -> Result<Json> {
    return drill.state<Traffic>().figures();
  };
  registry.facts["dns"] = ask_dns;
}

}  // namespace keelson::drill
