// Stores the board's verdict on each Node, and lets go of the Volumes of nodes that are gone.
#include <algorithm>

#include "controllers/process/volume_use.h"
#include "controllers/scheduler/desk.h"
#include "controllers/volume/kind.h"
#include "controllers/volume/shelf.h"

namespace keelson::scheduler {
namespace {

using controllers::Context;
using controllers::Object;
using node::NodeObject;

struct NodeNews {
  std::optional<NodeVerdict> verdict;  // Empty in a preview, which hears no heartbeats.
  std::optional<Enrolment> enrolment;
};

class NodeController final : public controllers::Controller<node::Node, NodeNews, Enrolment> {
 public:
  explicit NodeController(std::shared_ptr<Desk> desk)
      : Controller("node"), desk_(std::move(desk)) {}

  void setup(controllers::Setup& setup) override {
    setup.finalizer = node::node_finalizer;
    setup.input<process::Process>();
    setup.max_backoff = desk_->options().timing.renew + setup.min_backoff;
    desk_->node_waker = setup.waker();
  }

  Result<NodeNews> measure(const NodeObject& node, Context& context) override {
    NodeNews news;
    if (context.previewing()) return news;
    const std::string& name = node.metadata.name;
    KEELSON_TRY(desk_->consult(context, [&](const Desk::View& view) {
      NodeVerdict& verdict = news.verdict.emplace(view.board.decide(node, view.anchor, view.now));
      const bool is_listed = desk_->is_enrolled(name);
      const bool has_roster = desk_->options().own.has_value();
      if (verdict.is_gone) {
        if (is_listed) news.enrolment = {name, false};
      } else if (verdict.is_member && (view.anchor == 0 || (has_roster && !is_listed))) {
        news.enrolment = {name, true};
      } else if (desk_->is_roster_unsure() && has_roster && name == desk_->options().own->name) {
        // The roster is sure again once the nodes that it may lack have been waited out.
        const Instant left = view.board.ledger().quiet_until() - view.now;
        if (left > Instant())
          verdict.again_after = std::min(left, verdict.again_after.value_or(left));
        if (left <= Instant()) news.enrolment = {name, is_listed};
      }
    }));
    return news;
  }

  void plan(const NodeObject& node, const NodeNews& news, Plan& plan) const override {
    if (!news.verdict) {
      if (node.deleting()) plan.act("Remove it, once nothing runs there", {}).destructive();
      return;
    }
    const NodeVerdict& verdict = *news.verdict;
    // The status waits for the next pass, which has the anchor.
    if (news.enrolment) {
      plan.act(news.enrolment->is_member ? "Remember it outside the store"
                                         : "Bring the roster up to date",
               *news.enrolment);
      return;
    }
    if (verdict.again_after) plan.again_after(*verdict.again_after);
    if (!verdict.new_labels.empty()) {
      NodeObject labelled = node;
      for (const auto& [key, value] : verdict.new_labels) labelled.metadata.labels[key] = value;
      plan.update(node, labelled);
    }
    plan.status = verdict.status;
    if (const auto& ready = verdict.ready) {
      const auto* stored = controllers::find_condition(node.conditions, node::ready_condition);
      if (stored != nullptr && stored->reason != ready->reason) {
        ready->holds ? plan.event(ready->reason, ready->message)
                     : plan.warn(ready->reason, ready->message);
      }
      plan.condition(node::ready_condition, ready->holds, ready->reason, ready->message);
    }
    if (const auto& drained = verdict.drained) {
      plan.condition(node::drained_condition, drained->holds, drained->reason, drained->message);
    } else {
      plan.drop_condition(node::drained_condition);
    }
    if (verdict.is_gone) plan.release();
  }

  Result<> actuate(const Enrolment& enrolment, Context& /*context*/) override {
    return desk_->enrol(enrolment);
  }

  void forget(const controllers::Metadata& last) override { desk_->forget_node(last); }

 private:
  const std::shared_ptr<Desk> desk_;
};

enum class VolumeFate { kept, undecided, released };

// A Volume is released by its own node, which can see that its programs have stopped. Only an
// operator's word, or the removal of an empty node, does instead.
class VolumeReleaser final : public controllers::Controller<Object, VolumeFate> {
 public:
  explicit VolumeReleaser(std::shared_ptr<Desk> desk)
      : Controller("volume-releaser"), desk_(std::move(desk)) {}

  void setup(controllers::Setup& setup) override {
    setup.subject().kind = controllers::shape_of<volume::Volume>().info();
    setup.housekeeping = true;
    setup.reads<node::Node>();
    setup.input<process::Process>();
  }

  Result<VolumeFate> measure(const Object& volume, Context& context) override {
    if (!volume.deleting() || !volume.metadata.has_finalizer(volume::volume_finalizer))
      return VolumeFate::kept;
    const std::string name(resource::text_of(resource::member(volume.content, "spec", "node")));
    KEELSON_LET(node, context.get<node::Node>({}, name));
    if (name.empty() || (node && !node->spec.out)) return VolumeFate::kept;
    KEELSON_LET(users, local_users(volume, context));
    bool is_certain = false;
    KEELSON_TRY(desk_->consult(context, [&](const Desk::View& view) {
      is_certain = view.board.is_gone(name) &&
                   (node || !view.board.ledger().is_in_doubt(view.now)) &&
                   !may_run_here(users, view.board.ledger());
    }));
    return is_certain ? VolumeFate::released : VolumeFate::undecided;
  }

  void plan(const Object& volume, const VolumeFate& fate, Plan& plan) const override {
    if (fate == VolumeFate::undecided) plan.again_after(std::chrono::seconds(1));
    if (fate != VolumeFate::released) return;
    Object released = volume;
    std::erase(released.metadata.finalizers, volume::volume_finalizer);
    plan.update(volume, released).destructive().description =
        "Release it, and leave its data where it is, since its node is gone";
  }

 private:
  // The server may be the node that is gone, under a new name. Its disk then knows which Processes
  // were started on the Volume.
  Result<std::vector<Key>> local_users(const Object& volume, Context& context) const {
    std::vector<Key> users;
    if (!desk_->options().own) return users;
    const Key key = volume.metadata.key();
    KEELSON_LET(record, volume::Shelf(desk_->options().data_dir).read(key));
    if (!record || record->uid != volume.metadata.uid) return users;
    for (const std::string& name : record->users) {
      KEELSON_LET(user, context.get<process::Process>(key.ns, name));
      if (!user || !process::has_left_volume(*user, key.name)) users.push_back({key.ns, name});
    }
    return users;
  }

  [[nodiscard]] bool may_run_here(const std::vector<Key>& keys, const Ledger& ledger) const {
    const Account* own = keys.empty() ? nullptr : ledger.find(desk_->options().own->name);
    if (own == nullptr || !own->is_own || own->is_out) return false;
    return !own->facts ||
           std::ranges::any_of(keys, [&](const Key& key) { return own->holds.contains(key); });
  }

  const std::shared_ptr<Desk> desk_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_node_controller(std::shared_ptr<Desk> desk) {
  return std::make_shared<NodeController>(std::move(desk));
}

std::shared_ptr<controllers::Reconciler> make_volume_releaser(std::shared_ptr<Desk> desk) {
  return std::make_shared<VolumeReleaser>(std::move(desk));
}

}  // namespace keelson::scheduler
