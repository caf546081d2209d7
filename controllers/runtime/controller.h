// controllers/runtime/controller.h: the one header that a controller includes.
//
// A controller keeps the world as the objects of one kind describe it. In each pass for an object,
// `measure` reads the world, `plan` decides, and the runtime runs the steps: it commits the writes,
// and hands each action to `actuate`. docs/controllers.md has a tutorial.
#pragma once
#include <any>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controllers/runtime/context.h"
#include "controllers/runtime/plan.h"
#include "controllers/runtime/setup.h"

namespace keelson::controllers {

// Something outside the store that a controller made, and tagged with its owner's uid.
template <typename Action>
struct Tagged {
  std::string owner_uid;
  std::string description;  // "process 4711 (default/web)"
  // How to be rid of it if its owner is gone. Leave it empty for data, which is only reported.
  std::optional<Action> removal;
};

// A controller with its types erased, as the runtime sees it. Derive from Controller.
class Reconciler {
 public:
  // The name, such as "process", labels its events, metrics and field ownership.
  explicit Reconciler(std::string name) : name_(std::move(name)) {}
  virtual ~Reconciler() = default;

  [[nodiscard]] const std::string& name() const { return name_; }

  // Called once, first.
  virtual void setup(Setup& /*setup*/) {}
  // Called before the first pass, and never by a runtime that only plans. The place to start
  // threads, which the destructor joins.
  [[nodiscard]] virtual Result<> start() { return {}; }
  // Where several instances share a store: this one has become the leader, and its passes are about
  // to begin. Drop what memory holds, since others have acted meanwhile. Must be quick. A pass of
  // an earlier term may still be running, but can take no further step.
  virtual void begin_term() {}
  // The object is gone: drop what memory holds for it. Never runs beside a pass for that name.
  virtual void forget(const Metadata& /*last*/) {}

  virtual void declare_subject(Setup& setup) = 0;
  [[nodiscard]] virtual Result<std::unique_ptr<Plan>> decide(const Object& object,
                                                             Context& context) = 0;
  [[nodiscard]] virtual Result<> perform(const std::any& action, Context& context) = 0;
  [[nodiscard]] virtual Result<std::vector<Tagged<std::any>>> find_tagged(Context& context) = 0;

 private:
  std::string name_;
};

using Controllers = std::vector<std::shared_ptr<Reconciler>>;

// K is a kind's struct, or Object for a controller that sets `Setup::subject().kind` itself.
//
// Passes for different objects run on several threads at once; those for one object never overlap.
// An exception counts as a failure of that pass.
template <typename K, typename Measured = Nothing, typename Action = Nothing>
class Controller : public Reconciler {
  static constexpr bool typed = !std::is_same_v<K, Object>;

 public:
  using Subject = std::conditional_t<typed, Resource<K>, Object>;
  using Plan = PlanFor<K, Action>;
  using Reconciler::Reconciler;

  // Reads, and changes nothing: `keelson plan` calls it too, perhaps beside a pass for that object.
  [[nodiscard]] virtual Result<Measured> measure(const Subject& /*subject*/, Context& /*context*/) {
    return Measured{};
  }
  // Pure: no I/O, and no clock but `plan.now()`.
  virtual void plan(const Subject& subject, const Measured& measured, Plan& plan) const = 0;
  // Must be safe to repeat, since a crash may come just before or after it.
  [[nodiscard]] virtual Result<> actuate(const Action& /*action*/, Context& /*context*/) {
    return fail(Code::unsupported, "controller {} plans actions but has no actuate", name());
  }
  // Lists all that the controller has made outside the store, changing nothing. The runtime calls
  // it at every start and relist, and when an object goes, and removes or reports the strays.
  [[nodiscard]] virtual Result<std::vector<Tagged<Action>>> survey(Context& /*context*/) {
    return {};
  }

 private:
  void declare_subject(Setup& setup) final {
    if constexpr (typed) {
      setup.subject().kind = shape_of<K>().info();
      setup.subject().shape = &shape_of<K>();
      setup.defines<K>();
    }
  }

  Result<std::unique_ptr<controllers::Plan>> decide(const Object& object, Context& context) final {
    if constexpr (typed) {
      KEELSON_LET(resource, decode<K>(object));
      KEELSON_LET(measured, measure(resource, context));
      auto next = std::make_unique<Plan>(object, resource, context.now());
      plan(resource, measured, *next);
      return next;
    } else {
      KEELSON_LET(measured, measure(object, context));
      auto next = std::make_unique<Plan>(object, context.now());
      plan(object, measured, *next);
      return next;
    }
  }

  Result<> perform(const std::any& action, Context& context) final {
    return actuate(std::any_cast<const Action&>(action), context);
  }

  Result<std::vector<Tagged<std::any>>> find_tagged(Context& context) final {
    KEELSON_LET(things, survey(context));
    std::vector<Tagged<std::any>> erased(things.size());
    for (size_t i = 0; i < things.size(); ++i) {
      erased[i].owner_uid = std::move(things[i].owner_uid);
      erased[i].description = std::move(things[i].description);
      if (things[i].removal) erased[i].removal.emplace(std::move(*things[i].removal));
    }
    return erased;
  }
};

}  // namespace keelson::controllers
