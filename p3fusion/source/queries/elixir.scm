((call target: (identifier) @_keyword (arguments . (alias) @name)) @type
  (#any-of? @_keyword "defmodule" "defprotocol"))
((call target: (identifier) @_keyword (arguments . (alias) @name)) @scope
  (#eq? @_keyword "defimpl"))
((call
  target: (identifier) @_keyword
  (arguments . [
    (identifier) @name
    (call target: (identifier) @name)
    (binary_operator left: [(identifier) @name (call target: (identifier) @name)] operator: "when")
  ])) @function
  (#any-of? @_keyword "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate"))
((unary_operator operator: "@" operand: (call target: (identifier) @_keyword)) @comment
  (#eq? @_keyword "doc"))
((unary_operator operator: "@" operand: (call target: (identifier) @_keyword)) @attribute
  (#any-of? @_keyword "spec" "impl" "deprecated" "typedoc"))
(comment) @comment
((call target: (identifier) @_callee (arguments . (string) @title) (do_block)) @test
  (#any-of? @_callee "test" "property"))
((call target: (identifier) @_callee (arguments . (string) @title) (do_block)) @suite
  (#eq? @_callee "describe"))
