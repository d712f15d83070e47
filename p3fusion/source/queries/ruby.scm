(class name: (_) @name) @type
(module name: (_) @name) @type
(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(assignment left: (constant) @name) @value
(comment) @comment
((call !receiver method: (identifier) @_callee arguments: (argument_list . (string) @title) block: (_)) @test
  (#match? @_callee "^(?:[xf]?(?:it|specify|example|scenario)|test|should)$"))
((call method: (identifier) @_callee arguments: (argument_list . (_) @title) block: (_)) @suite
  (#match? @_callee "^(?:[xf]?(?:describe|context|feature)|shared_(?:examples(?:_for)?|context))$"))
