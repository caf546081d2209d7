// Reads JSON documents, one after another, with nlohmann's event parser.
#include <istream>
#include <sstream>
#include <string>
#include <utility>

#include "api/yaml/builder.h"
#include "api/yaml/scalar.h"

namespace keelson::yaml {
namespace {

class JsonReader final : public nlohmann::json_sax<Json> {
 public:
  explicit JsonReader(std::string_view text) : text_(text), stream_(std::string(text)) {}

  Result<std::vector<Document>> read() {
    while (!(stream_ >> std::ws).eof()) {
      if (!Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/false)) {
        return fail(outcome_.error());
      }
    }
    return builder_.take_documents();
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    return add(whole_if_possible(value));
  }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool key(string_t& name) override { return add(std::move(name)); }
  bool binary(binary_t& value) override { return add(std::move(value)); }
  bool start_object(std::size_t /*size*/) override {
    return keep(builder_.open(Json::object(), line()));
  }
  bool start_array(std::size_t /*size*/) override {
    return keep(builder_.open(Json::array(), line()));
  }
  bool end_object() override { return keep(builder_.close()); }
  bool end_array() override { return keep(builder_.close()); }

  // The parser's own message repeats the text, which may be a Secret's.
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return keep(fail_at(line(), "not valid JSON"));
  }

 private:
  bool add(Json value) { return keep(builder_.scalar(std::move(value), line())); }

  bool keep(Result<> outcome) {
    outcome_ = std::move(outcome);
    return outcome_.has_value();
  }

  // The line of the last character that the parser has taken.
  int line() {
    const auto taken =
        static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < taken; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  std::string_view text_;
  std::istringstream stream_;
  std::size_t counted_ = 0;
  int line_ = 1;
  Builder builder_;
  Result<> outcome_;
};

}  // namespace

Result<std::vector<Document>> read_json(std::string_view text) { return JsonReader(text).read(); }

}  // namespace keelson::yaml
