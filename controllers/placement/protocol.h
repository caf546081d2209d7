// controllers/placement/protocol.h: what a hub and its sites say to each other. Pure values.
//
// A site posts a Subscription to `mailbox_path`. The reply never ends, and is made of lines:
//
//   hub ID SECONDS    which hub this is; repeated, so that SECONDS of silence mean a dead link
//   put KEY JSON      an object, as an Envelope
//   drop KEY
//   end COUNT SUM     the mailbox is whole: COUNT objects, whose digests give SUM
//
// Only a matching `end` makes the lines before it count. A site saves its mailbox in the same form.
// It posts Reports to `reports_path`, when they change and as a heartbeat, and gets a Receipt.
#pragma once
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/resource/object.h"
#include "controllers/runtime/fields.h"

namespace keelson::placement {

using controllers::Fields;
using controllers::Json;

inline constexpr std::string_view mailbox_path = "/keelson/v1/site/mailbox";
inline constexpr std::string_view reports_path = "/keelson/v1/site/reports";

inline constexpr std::chrono::seconds default_silence{15};
inline constexpr std::chrono::seconds max_silence{600};
inline constexpr int beats_per_silence = 3;

inline constexpr size_t max_mailbox_objects = 20'000;
inline constexpr size_t max_mailbox_bytes = size_t{128} << 20;
inline constexpr size_t max_subscription_bytes = size_t{16} << 20;
inline constexpr size_t max_reports_bytes = size_t{2} << 20;  // Of one request.
inline constexpr size_t max_status_bytes = size_t{64} << 10;
inline constexpr size_t max_message_bytes = 1024;

// On each copy at a site. It never travels.
inline constexpr const char* delivered_annotation = "keelson.dev/delivered";

// Names an object whatever its version. As text: "processes.keelson.dev/shop/web",
// "namespaces//shop".
struct ObjectKey {
  std::string resource;
  std::string ns;
  std::string name;

  [[nodiscard]] static ObjectKey of(const resource::Type& type, const Json& object);
  [[nodiscard]] static ObjectKey parse(std::string_view text);
  [[nodiscard]] bool is(const resource::Type& type) const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string title() const;  // "processes shop/web"
};

// Stands for one state of one object. Never shown, since it would confirm a guess at a Secret.
using Digest = int64_t;

struct Envelope {
  std::string uid;  // These two are the object's on the hub.
  int64_t generation = 0;
  Json object;  // Without its status, or any metadata but its name, labels and annotations.

  [[nodiscard]] static Envelope around(Json stored);
  void fields(Fields& field);
};

// An object on its way.
struct Parcel {
  std::string key;
  Digest digest = 0;
  std::string line;  // The `put`, without its newline.

  [[nodiscard]] static Parcel pack(std::string key, const Envelope& envelope);
  [[nodiscard]] Result<Envelope> open() const;
};

// Each ends with a newline.
[[nodiscard]] std::string hub_line(std::string_view id, std::chrono::seconds silence);
[[nodiscard]] std::string drop_line(std::string_view key);
[[nodiscard]] std::string end_line(size_t count, Digest sum);

// A whole mailbox, as a site holds it.
struct Contents {
  std::string hub;  // Empty if there has been none.
  std::map<std::string, std::shared_ptr<const Parcel>> parcels;
  Digest sum = 0;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static Result<Contents> parse(std::string_view text);
};

// Reads the lines of a mailbox, in pieces of any size. Drop it after a failure.
class Receiver {
 public:
  // `held` is what the lines are differences from.
  explicit Receiver(Contents held);

  // The latest mailbox that these bytes have completed, if any.
  [[nodiscard]] Result<std::optional<Contents>> take(std::string_view bytes);
  [[nodiscard]] const std::string& hub() const { return next_.hub; }  // Empty before its line.
  [[nodiscard]] std::chrono::seconds silence() const { return silence_; }
  [[nodiscard]] bool in_mid_change() const { return changing_ || !partial_.empty(); }

 private:
  [[nodiscard]] Result<bool> take_line(std::string_view line);
  void drop(const std::string& key);

  Contents next_;
  size_t bytes_ = 0;
  std::chrono::seconds silence_ = default_silence;
  std::string partial_;
  bool changing_ = false;
};

struct Subscription {
  std::string hub;  // The only one that the site will follow. Empty: any.
  std::map<std::string, Digest> held;
  void fields(Fields& field);
};

enum class State {
  pending,
  applied,
  clash,     // A local object has the name.
  failed,    // The site refuses it.
  removing,  // The last two are of objects that have left the mailbox.
  kept,
};
[[nodiscard]] const std::vector<std::string>& state_names();

struct Report {
  Digest digest = 0;  // Of the Parcel that it is about.
  int64_t generation = 0;
  State state = State::pending;
  bool ready = false;
  std::string message;
  std::string status;  // JSON, or empty.

  void fields(Fields& field);
  bool operator==(const Report&) const = default;
};

// The requests of one session add up to all that the site has to say. A hub that does not know the
// session answers 409, and the site begins another.
struct Reports {
  std::string hub;
  int64_t session = 0;
  bool first = false;
  bool complete = false;  // Every object has been reported on in this session.
  std::map<std::string, Report> changed;
  std::vector<std::string> gone;
  void fields(Fields& field);
};

struct Receipt {
  std::chrono::seconds silence = default_silence;
  std::optional<Digest> sum;  // Of the mailbox that the site should have.
  void fields(Fields& field);
};

// Reads a message that holds no member of type Json, whose depth is then no danger.
template <typename Message>
[[nodiscard]] Result<Message> parse_message(std::string_view text);

}  // namespace keelson::placement
