// controllers/runtime/call_context.h: the Context of one call into a controller.
#pragma once
#include <optional>
#include <vector>

#include "controllers/runtime/binding.h"

namespace keelson::controllers {

class CallContext final : public Context {
 public:
  // `subject` is null in a sweep. Reads are noted for `reader`, if there is one.
  CallContext(Binding& binding, const Object* subject, const Item* reader, Overlay* overlay);
  ~CallContext() override;
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;

  // That every object given out so far is unchanged, and every one found absent is still so.
  [[nodiscard]] std::vector<resource::Guard> guards() const;

  [[nodiscard]] Time now() const override;
  [[nodiscard]] std::stop_token stop_token() const override;
  [[nodiscard]] std::chrono::microseconds time_left() const override;
  [[nodiscard]] bool previewing() const override { return overlay_ != nullptr; }
  [[nodiscard]] std::any* scratch() override {
    return overlay_ != nullptr ? &overlay_->scratch(binding_.place()) : nullptr;
  }

  Result<ObjectPtr> get_object(const resource::Ref& ref) override;
  Objects list_objects(const resource::Type& type, std::string_view ns) override;
  Objects find_objects(const resource::Type* type, std::string_view index, std::string_view value,
                       size_t limit) override;
  Objects owned_objects(const resource::Type& type) override;
  Result<ObjectPtr> fetch(const KindPtr& kind, const Key& key) override;
  Objects fetch_metadata(const KindPtr& kind, std::string_view ns) override;
  Result<std::optional<Json>> fetch_scale(const KindPtr& kind, const Key& key) override;
  std::shared_ptr<const std::vector<KindPtr>> kinds() override;
  Result<> catch_up() override;

 private:
  struct Source {
    const Input* input;
    const Cache* cache;
  };

  [[nodiscard]] Result<Source> source_of(const resource::Type& type) const;
  [[nodiscard]] Result<Source> cached_source_of(const resource::Type& type) const;
  void follow(const Input& input, std::string_view index, const Key& key);
  ObjectPtr seen(const KindPtr& kind, const Key& key, ObjectPtr object);
  std::vector<ObjectPtr> seen(const Input& input, std::vector<ObjectPtr> objects);

  Binding& binding_;
  Services& services_;
  const Object* subject_;
  const Item* reader_;
  Overlay* overlay_;
  Watchdog::Instant deadline_;
  mutable std::optional<Watchdog::Ticket> ticket_;  // Few calls ask for a token.
  std::vector<ObjectPtr> present_;
  std::vector<std::pair<KindPtr, Key>> absent_;
};

}  // namespace keelson::controllers
