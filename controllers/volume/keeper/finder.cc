// Its subject is the Namespace: each gets a pass at every start and after every rewind, and data
// whose namespace was forgotten too is found when that is made again.
#include <algorithm>

#include "controllers/volume/keeper/keeper.h"
#include "controllers/volume/shelf.h"

namespace keelson::volume {
namespace {

struct Namespace {
  static controllers::Kind kind() {
    return {.name = "Namespace", .namespaced = false, .foreign = true};
  }
  using Spec = controllers::Nothing;
};

constexpr std::chrono::seconds second_look(1);

struct Find {
  enum class Name {
    free,
    undecided,  // A Volume has it that may yet be placed on this node.
    elsewhere,  // Another node has a Volume of that name.
  };
  Key key;
  Record record;
  Name name = Name::free;
};

class Finder final : public controllers::Controller<Namespace, std::vector<Find>, Key> {
 public:
  explicit Finder(const KeeperOptions& options)
      : Controller("volume-finder"), node_(options.node), shelf_(options.data_dir) {}

  void setup(controllers::Setup& setup) override {
    controllers::Input& volumes = setup.input<Volume>();
    volumes.selection.fields = "spec.node=" + node_;
    volumes.trigger = [](const controllers::Change& change, controllers::Wakeups& wakeups) {
      if (!change.after && change.before) wakeups.wake({{}, change.before->metadata.ns});
    };
  }

  Result<std::vector<Find>> measure(const Subject& ns, controllers::Context& context) override {
    std::vector<Find> finds;
    KEELSON_LET(keys, shelf_.keys(ns.metadata.name));
    if (keys.empty()) return finds;
    KEELSON_LET(known, context.list_objects(controllers::type_of<Volume>(), ns.metadata.name));
    for (const Key& key : keys) {
      const auto name_of_object = [](const auto& object) { return object->metadata.name; };
      if (std::ranges::binary_search(known, key.name, {}, name_of_object) || !unclaimed(key)) {
        continue;
      }
      // An agent may not read another node's Volume.
      const auto stored = context.fetch(controllers::shape_of<Volume>().info(), key);
      if (!stored && stored.error().code != Code::permission_denied) return fail(stored.error());
      Find::Name name = Find::Name::elsewhere;
      if (stored && !*stored) name = Find::Name::free;
      if (stored && *stored && !is_elsewhere(**stored)) name = Find::Name::undecided;
      // Read again, since a Volume that is deleted has its record released just before it goes.
      if (auto record = unclaimed(key)) finds.push_back({key, std::move(*record), name});
    }
    return finds;
  }

  void plan(const Subject& /*ns*/, const std::vector<Find>& finds, Plan& plan) const override {
    plan.parallel([&] {
      for (const auto& [key, record, name] : finds) {
        // Nothing announces a placing on another node, nor the record that setting aside makes.
        if (name != Find::Name::free) plan.again_after(second_look);
        if (name == Find::Name::undecided) continue;
        if (name == Find::Name::elsewhere) {
          plan.act(fmt::format("Set aside the data in {}, since Volume {} is on another node now",
                               record.path, key.text()),
                   key)
              .event("SetAside");
          continue;
        }
        VolumeObject volume(key.name, {.node = node_});
        volume.metadata.ns = key.ns;
        volume.metadata.labels = record.labels;
        plan.create(volume, controllers::Ownership::none).event("VolumeFound").description =
            fmt::format("Create Volume {} for the data in {}, which the store has forgotten",
                        key.text(), record.path);
      }
    });
  }

  // A replica's data first gets a record under the name REPLICA.ID. The next pass finds that and
  // makes it a Volume, which the set reports.
  Result<> actuate(const Key& key, controllers::Context& /*context*/) override {
    return shelf_.change(key, [&](Record& record) -> Result<> {
      if (!record.released && record.phase != Phase::fresh && !is_retired(record.phase) &&
          !key.name.ends_with(record.data_id)) {
        const Key aside{key.ns, fmt::format("{}.{}", key.name, record.data_id)};
        KEELSON_TRY(shelf_.change(aside, [&](Record& copy) -> Result<> {
          copy = record;
          return {};
        }));
      }
      record.released = !record.data_id.empty();
      return {};
    });
  }

 private:
  // The record, if it is sound and has data that nobody has let go of.
  [[nodiscard]] std::optional<Record> unclaimed(const Key& key) const {
    auto record = shelf_.read(key).value_or(std::nullopt);
    if (!record || record->released) return std::nullopt;
    if (is_retired(record->phase) && !is_present(record->path).value_or(true)) return std::nullopt;
    return record;
  }

  [[nodiscard]] bool is_elsewhere(const controllers::Object& volume) const {
    const controllers::Json& node = resource::member(volume.content, "spec", "node");
    return node.is_string() && node != node_;
  }

  const std::string node_;
  const Shelf shelf_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_finder(const KeeperOptions& options) {
  return std::make_shared<Finder>(options);
}

}  // namespace keelson::volume
