#include "api/access/access.h"
#include "api/client/connection.h"
#include "controllers/node/identity.h"
#include "controllers/plane/wiring.h"
#include "controllers/process/processes.h"
#include "controllers/runtime/controller.h"
#include "controllers/scheduler/scheduler.h"

namespace keelson::plane {
namespace {

using scheduler::Scheduler;

constexpr size_t max_heartbeat_bytes = size_t{16} << 20;

std::string served_host(const PlaneOptions& options) {
  const std::string& advertised = options.shared_store.advertise;
  const auto endpoint =
      net::Endpoint::parse("https://" + (advertised.empty() ? options.listen : advertised));
  return endpoint ? endpoint->host : std::string();
}

Result<node::Answer> answer_node(Scheduler& scheduler, const resource::Caller& caller,
                                 const std::string& body) {
  const auto json = node::Json::parse(body, nullptr, false);
  if (!json.is_object()) return fail(Code::invalid_argument, "a node's message is a JSON object");
  auto message = controllers::decode_fields<node::Message>(json);
  if (!message) return fail(Code::invalid_argument, "{}", message.error().message);
  if (caller.role == resource::Role::node) message->node = caller.subject;
  return scheduler.answer(*message);
}

// The guard lets only nodes and admins reach it.
Route lease_route(Scheduler& scheduler, const access::Access& access) {
  const auto handle = [&scheduler, &access](const net::ExchangePtr& exchange) {
    using resource::Reason;
    const auto refuse = [exchange](Reason reason, std::string why) {
      exchange->respond(rest::status_response({reason, std::move(why)}));
    };
    const auto caller = access.authenticate(exchange->request());
    if (!caller) return refuse(Reason::unauthorized, "Unauthorized");
    if (exchange->request().method != "POST") {
      return refuse(Reason::method_not_allowed, "a node's message is sent with POST");
    }
    net::read_body(
        exchange, max_heartbeat_bytes,
        [&scheduler, exchange, refuse, who = *caller](const Result<std::string>& body) {
          if (!body) return refuse(Reason::too_large, body.error().message);
          const auto answer = answer_node(scheduler, who, *body);
          exchange->respond(answer ? rest::json_response(200, controllers::encode_fields(*answer))
                                   : rest::status_response(answer.error()));
        });
  };
  return {node::lease_path, handle, Route::Where::leader};
}

}  // namespace

Result<> wire_nodes(Wiring& wiring) {
  const PlaneOptions& options = wiring.options;
  const bool is_shared = !options.shared_store.url.empty();
  const std::string address = node::address_for(served_host(options));
  process::ProcessOptions machine{
      .data_dir = options.data_dir, .node_name = options.node_name, .facts = options.node};
  if (machine.facts.address.empty()) machine.facts.address = address;

  // Each of the two needs the other, and neither calls it before the start.
  const auto leader = std::make_shared<std::shared_ptr<Scheduler>>();
  if (is_shared) {
    // The leader may be another instance, and the route knows which.
    KEELSON_LET(connection, client::Connection::open({.data_dir = options.data_dir}));
    machine.link = node::make_link(std::move(connection));
  } else {
    machine.link = [leader](const node::Message& message, auto /*timeout*/, const auto& /*stop*/) {
      return (*leader)->answer(message);
    };
  }
  KEELSON_LET(processes, process::Processes::open(machine));

  scheduler::SchedulerOptions leading{.timing = options.node_timing,
                                      .leadership = &wiring.leadership,
                                      .clock = options.clock,
                                      .local_node = processes->node_name()};
  if (!is_shared) {
    leading.own = {processes->node_name(), processes->machine_id(), processes->facts()};
    leading.data_dir = options.data_dir;
    leading.is_reachable = !address.starts_with("127.") && address != "::1";
    leading.ask_own_report = [own = processes.get()] { own->report_soon(); };
  }
  KEELSON_LET(scheduler, Scheduler::create(std::move(leading)));
  *leader = scheduler;

  wiring.on_every_machine(processes->controller());
  for (auto& controller : scheduler->controllers()) wiring.on_leader(std::move(controller));
  wiring.on_start([scheduler = *leader](Starting& plane) -> Result<> {
    scheduler->start(plane.client);
    plane.routes.push_back(lease_route(*scheduler, plane.access));
    plane.around_rewind.emplace_back(
        [scheduler](bool begins) { scheduler->set_rewinding(begins); });
    return {};
  });
  wiring.on_stop([scheduler = *leader] { scheduler->stop(); });
  wiring.offer<process::Processes>(std::move(processes));
  return {};
}

}  // namespace keelson::plane
