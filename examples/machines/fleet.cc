// The controller remembers nothing. All that it makes carries its Fleet's uid, so each pass can
// count what is really there, whatever became of the replies to earlier calls.
#include "examples/machines/fleet.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <variant>

namespace machines {
namespace {

using keelson::controllers::Context;
using keelson::controllers::Tagged;

struct CreateMachine {
  std::string tag;
};
struct DestroyMachine {
  int id;
};
struct SetRecord {
  std::string host;
  Record record;
};
using Action = std::variant<CreateMachine, DestroyMachine, SetRecord>;

// Those that are up come first, so the ones to spare are at the end.
std::vector<Machine> machines_tagged(const Inventory& inventory, const std::string& tag) {
  std::vector<Machine> found;
  for (const auto& [id, machine] : inventory.machines) {
    if (machine.tag == tag) found.push_back(machine);
  }
  std::ranges::stable_partition(found, [](const Machine& one) { return !one.address.empty(); });
  return found;
}

class FleetController final : public keelson::controllers::Controller<Fleet, Inventory, Action> {
 public:
  explicit FleetController(Provider& provider) : Controller("fleet"), provider_(provider) {}

  void setup(keelson::controllers::Setup& setup) override {
    setup.finalizer = "example.com/fleet";
    setup.workers = 4;
    setup.resync = std::chrono::minutes(1);  // The provider announces nothing.
  }

  Result<Inventory> measure(const Subject& /*fleet*/, Context& /*context*/) override {
    return provider_.list();
  }

  void plan(const Subject& fleet, const Inventory& inventory, Plan& plan) const override {
    const std::string& tag = fleet.metadata.uid;
    const size_t wanted = fleet.deleting() ? 0 : fleet.spec.machines;
    const std::vector<Machine> found = machines_tagged(inventory, tag);
    const size_t kept = std::min(wanted, found.size());

    plan.status.addresses.clear();
    for (size_t i = 0; i < kept && !found[i].address.empty(); ++i) {
      plan.status.addresses.push_back(found[i].address);
    }
    // The record first, so that it never points at a machine that is gone.
    plan_records(fleet, inventory, plan);
    plan.parallel([&] {
      for (size_t i = kept; i < found.size(); ++i) {
        plan.act(fmt::format("Destroy machine {}", found[i].id), DestroyMachine{found[i].id})
            .destructive();
      }
      for (size_t i = kept; i < wanted; ++i) {
        plan.act(fmt::format("Create machine {} of {}", i + 1, wanted), CreateMachine{tag});
      }
    });

    const bool is_booting = plan.status.addresses.size() < kept;
    const bool is_ready = !is_booting && plan.steps().empty();
    plan.condition("Ready", is_ready, is_ready ? "Converged" : is_booting ? "Booting" : "Changing");
    if (is_booting) plan.again_after(std::chrono::milliseconds(200));
    if (is_ready && fleet.deleting()) plan.release();
  }

  Result<> actuate(const Action& action, Context& /*context*/) override {
    if (const auto* create = std::get_if<CreateMachine>(&action)) {
      return provider_.create_machine(create->tag);
    }
    if (const auto* destroy = std::get_if<DestroyMachine>(&action)) {
      return provider_.destroy_machine(destroy->id);
    }
    const auto& set = std::get<SetRecord>(action);
    return provider_.set_record(set.host, set.record);
  }

  Result<std::vector<Tagged<Action>>> survey(Context& /*context*/) override {
    KEELSON_LET(inventory, provider_.list());
    std::vector<Tagged<Action>> made;
    made.reserve(inventory.records.size() + inventory.machines.size());
    for (const auto& [host, record] : inventory.records) {
      made.push_back({record.tag, "record " + host, SetRecord{host, {}}});
    }
    for (const auto& [id, machine] : inventory.machines) {
      made.push_back({machine.tag, fmt::format("machine {}", id), DestroyMachine{id}});
    }
    return made;
  }

 private:
  static void plan_records(const Subject& fleet, const Inventory& inventory, Plan& plan) {
    const Record wanted{fleet.metadata.uid, plan.status.addresses};
    const std::string& host = fleet.spec.host;
    for (const auto& [name, record] : inventory.records) {
      if (record.tag != wanted.tag || (name == host && !wanted.addresses.empty())) continue;
      plan.act("Remove record " + name, SetRecord{name, {}}).destructive();
    }
    const auto found = inventory.records.find(host);
    const bool exists = found != inventory.records.end();
    if (wanted.addresses.empty() || (exists && found->second.addresses == wanted.addresses)) return;
    auto& step =
        plan.act(fmt::format("Point {} at {}", host, absl::StrJoin(wanted.addresses, ", ")),
                 SetRecord{host, wanted});
    if (exists && found->second.tag != wanted.tag) {
      step.blocked("HostTaken", "someone else has the record " + host);
    }
  }

  Provider& provider_;
};

}  // namespace

std::shared_ptr<keelson::controllers::Reconciler> make_fleet_controller(Provider& provider) {
  return std::make_shared<FleetController>(provider);
}

}  // namespace machines
