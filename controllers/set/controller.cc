#include "controllers/set/controller.h"

#include <mutex>

#include "controllers/node/kind.h"
#include "controllers/runtime/controller.h"
#include "controllers/set/census.h"

namespace keelson::set {
namespace {

using controllers::Context;

constexpr const char* set_index = "set";

// The sets that an object concerns, by its name or by its label, whoever owns it.
std::vector<std::string> sets_of(const controllers::Object& object) {
  const controllers::Metadata& metadata = object.metadata;
  std::vector<std::string> sets;
  const auto name = parse_replica_name(metadata.name);
  if (name) sets.push_back(Key{metadata.ns, name->set}.text());
  const auto label = metadata.labels.find(set_label);
  if (label != metadata.labels.end() && (!name || name->set != label->second)) {
    sets.push_back(Key{metadata.ns, label->second}.text());
  }
  return sets;
}

template <typename K>
Context::Objects objects_of(const SetObject& set, Context& context) {
  return context.find_objects(&controllers::type_of<K>(), set_index, set.metadata.key().text(),
                              controllers::no_limit);
}

class SetController final : public controllers::Controller<ProcessSet, Measured, Action> {
 public:
  explicit SetController(SetOptions options)
      : Controller("process-set"), hooks_(std::move(options)) {}

  void setup(controllers::Setup& setup) override {
    setup.reads<process::Process>().indexes[set_index] = sets_of;
    setup.reads<volume::Volume>().indexes[set_index] = sets_of;
    setup.input<node::Node>();
    waker_ = setup.waker();
  }

  void begin_term() override {
    hooks_.cancel_all();
    const std::lock_guard lock(mutex_);
    censuses_.clear();
  }

  void forget(const controllers::Metadata& last) override {
    hooks_.forget(last.key());
    const std::lock_guard lock(mutex_);
    censuses_.erase(last.key());
  }

  Result<Measured> measure(const SetObject& set, Context& context) override {
    KEELSON_LET(processes, objects_of<process::Process>(set, context));
    KEELSON_LET(volumes, objects_of<volume::Volume>(set, context));
    const Key key = set.metadata.key();
    const auto census = context.previewing() ? std::make_shared<Census>() : census_of(key);
    KEELSON_LET(measured, census->take(set, processes, volumes, context.now()));
    measured.attempt = hooks_.look(key, context.now());
    for (const Replica& replica : measured.replicas) {
      if (!replica.phase() || measured.hosts.contains(replica.volume->spec.node)) continue;
      KEELSON_LET(host, host_of(replica.volume->spec.node, context));
      measured.hosts[replica.volume->spec.node] = std::move(host);
    }
    return std::move(measured);
  }

  void plan(const SetObject& set, const Measured& measured, Plan& plan) const override {
    if (!set.deleting()) plan_set(set, measured, plan);
  }

  Result<> actuate(const Action& action, Context& context) override {
    if (const auto* start = std::get_if<StartJob>(&action)) {
      hooks_.start(start->set, start->job, context.now(), waker_);
    } else {
      hooks_.cancel(std::get<CancelJob>(action).set);
    }
    return {};
  }

 private:
  static Result<std::string> host_of(const std::string& node, Context& context) {
    KEELSON_LET(found, context.get<node::Node>({}, node));
    return found && !found->status.address.empty() ? found->status.address : "127.0.0.1";
  }

  std::shared_ptr<Census> census_of(const Key& key) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Census>& census = censuses_[key];
    if (!census) census = std::make_shared<Census>();
    return census;
  }

  controllers::Waker waker_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Census>> censuses_;
  HookRunner hooks_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_controller(SetOptions options) {
  return std::make_shared<SetController>(std::move(options));
}

}  // namespace keelson::set
