#include "controllers/process/processes.h"

#include "controllers/node/identity.h"
#include "controllers/process/controller.h"
#include "controllers/process/routes.h"
#include "controllers/process/streams.h"

namespace keelson::process {
namespace {

class LocalProcesses final : public Processes {
 public:
  explicit LocalProcesses(std::shared_ptr<Host> host)
      : host_(std::move(host)), machine_(host_->machine), controller_(make_controller(host_)) {}

  const std::string& node_name() const override { return host_->identity.name; }
  std::string machine_id() const override { return host_->identity.machine(); }
  const node::Facts& facts() const override { return host_->options.facts; }
  std::shared_ptr<Machine> machine() const override { return machine_; }
  void report_soon() override { controller_->report_soon(); }
  void set_departures(std::shared_ptr<Departures> departures) override {
    host_->departures = std::move(departures);
  }
  void set_variable(std::string name, std::string value) override {
    host_->variables[std::move(name)] = std::move(value);
  }

  std::shared_ptr<controllers::Reconciler> controller() override { return controller_; }

  std::vector<rest::SubresourceRoute> routes(resource::Client& client) override {
    return {route("log", client, logs_, serve_log), route("exec", client, execs_, serve_exec)};
  }

 private:
  using Serve = resource::Reply<> (*)(const RouteCall&, const std::stop_token&);

  rest::SubresourceRoute route(std::string name, resource::Client& client, Streams& streams,
                               Serve serve) {
    return {
        controllers::type_of<Process>(), std::move(name),
        [this, &client, &streams, serve](const net::ExchangePtr& exchange, const resource::Ref& ref,
                                         const resource::Caller& caller) {
          const RouteCall call{*machine_, client, exchange, ref, caller, node_name()};
          streams.run(exchange,
                      [serve, call](const std::stop_token& stop) { return serve(call, stop); });
        }};
  }

  const std::shared_ptr<Host> host_;
  const std::shared_ptr<Machine> machine_;
  const std::shared_ptr<MachineController> controller_;
  Streams logs_{max_log_streams};
  Streams execs_{max_exec_streams};
};

}  // namespace

Result<std::unique_ptr<Processes>> Processes::open(const ProcessOptions& options) {
  KEELSON_LET(machine, Machine::open(options));
  KEELSON_LET(identity, node::Identity::find(options.data_dir, options.node_name));
  auto host = std::make_shared<Host>(Host{options, std::move(identity), std::move(machine)});
  host->options.facts = node::completed(options.facts);
  KEELSON_TRY(node::check_facts(host->options.facts));
  host->variables = {{"KEELSON_NODE", host->identity.name},
                     {"KEELSON_NODE_ADDRESS", host->options.facts.address}};
  return std::make_unique<LocalProcesses>(std::move(host));
}

}  // namespace keelson::process
