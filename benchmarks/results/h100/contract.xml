<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="3" skipped="0" tests="386" time="32.995" timestamp="2027-01-02T11:06:45.895809+00:00">
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-bfloat16-float32]" time="0.566" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-bfloat16-float32]" time="0.342" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-complex64-complex64]" time="0.206" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-complex64-complex64]" time="0.199" />
<testcase classname="tests.library.test_contract" name="test_every_public_optimizer_is_in_the_suite" time="0.001"><failure message="AssertionError: assert {'auto_step_l...op_soap', ...} == {'minibatch_r... 'rprop', ...}&#10;  &#10;  Extra items in the left set:&#10;  'step_lengths'&#10;  'auto_step_length'&#10;  'nrmsprop_auto'&#10;  Use -v to get more diff">E   AssertionError: assert {'auto_step_l...op_soap', ...} == {'minibatch_r... 'rprop', ...}
      
      Extra items in the left set:
      'step_lengths'
      'auto_step_length'
      'nrmsprop_auto'
      Use -v to get more diff</failure></testcase>
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-float32-float32]" time="0.178" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop_soap leading-1]" time="1.452" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[scale_by_nrmsprop_soap leading-float16]" time="3.049" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop-1]" time="0.315" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-bfloat16-bfloat16]" time="0.108" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop-0.01]" time="0.574" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-float32-float32]" time="0.113" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-float16-float16]" time="0.125" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-bfloat16-bfloat16]" time="0.205" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_as_printed-0.01]" time="0.328" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-float32-bfloat16]" time="0.196" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-bfloat16-float32]" time="0.100" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-float32-bfloat16]" time="0.116" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-float16-float16]" time="0.123" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-float32-float64]" time="0.365" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-float32-bfloat16]" time="0.192" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-float32-float64]" time="0.348" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_as_printed-rate1]" time="0.058" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-bfloat16-float32]" time="0.123" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_as_printed-rate2]" time="0.104" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-float32-float64]" time="0.385" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop-rate1]" time="0.055" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-float32-bfloat16]" time="0.101" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_as_printed-1]" time="0.054" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop-rate2]" time="0.109" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_soap-0.01]" time="0.883" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-float32-float64]" time="0.344" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-float64-float64]" time="0.140" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop-1]" time="0.055" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-float64-float64]" time="0.157" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmspropw-0.01]" time="0.149" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-complex64-complex64]" time="0.148" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop-complex64-complex64]" time="0.185" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-float64-float64]" time="0.328" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmspropw-rate1]" time="0.036" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmspropw-rate2]" time="0.024" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-float32-float32]" time="0.011" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-bfloat16-bfloat16]" time="0.026" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-float64-float64]" time="0.156" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmspropw-1]" time="0.012" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop-0.01]" time="0.216" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-float16-float16]" time="0.191" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-float32-float32]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-bfloat16-bfloat16]" time="0.008" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmspropw-float16-float16]" time="0.008" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[nrmsprop]" time="0.925" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_as_printed-complex64-complex64]" time="0.013" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-float32-float32]" time="0.178" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-bfloat16-float32]" time="0.005" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop-rate1]" time="0.004" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-float32-bfloat16]" time="0.005" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop-rate2]" time="0.004" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmsprop-3e+38]" time="0.198" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-float32-float64]" time="0.006" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmsprop-bfloat16]" time="0.544" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop-float64-float64]" time="0.004" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[scale_by_nrmsprop_soap leading-3e+38]" time="1.845" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-complex64-complex64]" time="0.163" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-bfloat16-bfloat16]" time="0.009" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[nrmsprop_soap-float16-float16]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[scale_by_nrmsprop_soap leading]" time="3.310" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-float32-float32]" time="0.221" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmspropw-1e+20]" time="0.020" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmspropw-3e+38]" time="0.018" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[scale_by_nrmsprop-1e+20]" time="0.024" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[scale_by_nrmsprop-3e+38]" time="0.021" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmsprop_as_printed-1e+20]" time="0.132" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_soap-rate1]" time="0.010" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_soap-rate2]" time="0.011" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[nrmsprop_soap-1]" time="0.006" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop_soap leading-0.01]" time="1.446" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-bfloat16-bfloat16]" time="0.123" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmsprop_as_printed-3e+38]" time="0.023" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmsprop_soap-1e+20]" time="1.073" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-float16-float16]" time="0.234" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmsprop-float16]" time="0.244" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-bfloat16-float32]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-float32-bfloat16]" time="0.006" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-float32-float64]" time="0.437" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmspropw-bfloat16]" time="0.088" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[nrmspropw]" time="0.605" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmspropw-float16]" time="0.024" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[scale_by_nrmsprop-bfloat16]" time="0.324" />
<testcase classname="tests.library.test_contract" name="test_shapes_and_dtypes[scale_by_nrmsprop_soap leading-float64-float64]" time="0.308" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[scale_by_nrmsprop-float16]" time="0.305" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[scale_by_nrmsprop]" time="0.474" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmsprop_soap-3e+38]" time="0.051" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_soap-float32-shape0]" time="1.868" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmsprop_as_printed-bfloat16]" time="0.180" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[scale_by_nrmsprop_soap leading-1e+20]" time="1.570" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmsprop-float32]" time="0.315" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmsprop_as_printed-float16]" time="0.033" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmsprop_soap-bfloat16]" time="0.900" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop_soap leading-rate1]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_the_rate_does_not_decide_the_dtype[scale_by_nrmsprop_soap leading-rate2]" time="0.010" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[scale_by_nrmsprop_soap leading-float16]" time="1.665" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[nrmsprop]" time="0.220" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmsprop-float16]" time="0.123" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[nrmsprop_as_printed]" time="0.448" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmspropw-float32]" time="0.073" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[nrmspropw]" time="0.077" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmspropw-float16]" time="0.024" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[scale_by_nrmsprop-float32]" time="0.017" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[scale_by_nrmsprop]" time="0.015" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[scale_by_nrmsprop-float16]" time="0.184" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[nrmsprop_as_printed]" time="0.177" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmsprop_as_printed-float32]" time="0.157" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[nrmsprop_soap]" time="1.106" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[nrmsprop_soap]" time="1.632" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmsprop_as_printed-float16]" time="0.020" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmsprop_soap-float32]" time="1.094" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[nrmsprop_soap-float16]" time="0.092" />
<testcase classname="tests.library.test_contract" name="test_16_bit_gradients_are_worked_in_float32[scale_by_nrmsprop_soap leading-bfloat16]" time="1.331" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop-float32-shape0]" time="0.531" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_soap-float32-shape1]" time="0.541" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[rprop]" time="0.589" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[scale_by_nrmsprop_soap leading]" time="0.025" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[nrmsprop]" time="4.484" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[rprop]" time="0.391" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[nrmsprop_soap-float16]" time="0.101" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop-float32-shape1]" time="0.527" />
<testcase classname="tests.library.test_contract" name="test_zero_gradients_give_zero_updates[scale_by_nrmsprop_soap leading-float32]" time="0.039" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmspropw-tree0]" time="0.121" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[scale_by_rprop]" time="0.021" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmspropw-tree1]" time="0.062" />
<testcase classname="tests.library.test_contract" name="test_tiny_gradients[minibatch_rprop]" time="0.293" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmspropw-1.5]" time="0.348" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_soap-float16-shape0]" time="0.657" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[scale_by_nrmsprop_soap leading]" time="1.413" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[scale_by_rprop]" time="0.180" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[nrmsprop_as_printed]" time="0.433" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_as_printed-tree1]" time="0.067" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop-float16-shape0]" time="0.589" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[minibatch_rprop]" time="0.444" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_as_printed-1.5]" time="0.194" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmspropw-tree3]" time="0.366" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_as_printed-tree3]" time="0.196" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[nrmsprop_soap]" time="0.227" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_soap-float16-shape1]" time="0.426" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_soap-tree0]" time="0.137" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop-tree0]" time="0.002" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop-tree1]" time="0.003" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop-float32-shape0]" time="0.588" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop-1.5]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop-tree3]" time="0.017" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_as_printed-tree0]" time="0.061" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[scale_by_nrmsprop_soap leading]" time="0.020" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop_soap leading-1.5]" time="0.224" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[rprop]" time="0.690" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_soap-tree1]" time="0.142" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop-float16-shape1]" time="0.526" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_soap-1.5]" time="0.158" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop_soap leading-tree3]" time="0.163" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop_soap leading-float32-shape0]" time="1.218" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop_soap-tree3]" time="0.198" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[nrmsprop]" time="0.224" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop-float32-shape1]" time="0.373" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop_soap leading-tree0]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[scale_by_nrmsprop_soap leading-tree1]" time="0.015" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[scale_by_nrmsprop_soap leading]" time="0.876" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_as_printed-float32-shape0]" time="0.015" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_as_printed-float32-shape1]" time="0.170" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[nrmspropw]" time="0.018" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[scale_by_nrmsprop]" time="0.022" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[rprop]" time="0.792" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[nrmsprop_as_printed]" time="0.125" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[scale_by_rprop]" time="0.034" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[minibatch_rprop]" time="0.750" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_as_printed-float16-shape0]" time="0.124" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[nrmsprop_soap]" time="0.686" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop-float16-shape0]" time="0.752" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop_as_printed-float16-shape1]" time="0.308" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmsprop_as_printed-float32]" time="0.290" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[rprop]" time="0.136" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[scale_by_rprop]" time="0.310" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmsprop-float16]" time="0.484" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmsprop_as_printed-complex64]" time="0.483" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop-tree0]" time="0.058" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop_soap leading-float32-shape1]" time="0.008" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop_soap leading-float16-shape0]" time="1.197" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop-tree1]" time="0.064" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[scale_by_rprop]" time="0.019" />
<testcase classname="tests.library.test_contract" name="test_a_none_gradient_leaves_its_parameter_alone[minibatch_rprop]" time="0.150" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop-1.5]" time="0.217" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmsprop-float16-shape1]" time="0.367" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmsprop-float32]" time="0.288" />
<testcase classname="tests.library.test_contract" name="test_fp16_updates_stay_finite[minibatch_rprop]" time="0.764" />
<testcase classname="tests.library.test_contract" name="test_odd_trees_pass_through[nrmsprop-tree3]" time="0.237" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmspropw-bfloat16]" time="0.214" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmsprop_soap-float32]" time="0.693" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmspropw-float32-shape0]" time="0.066" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmsprop-complex64]" time="0.787" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmspropw-float32-shape1]" time="0.065" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmsprop_soap-bfloat16]" time="1.119" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmspropw-float16-shape0]" time="0.013" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[nrmspropw-float16-shape1]" time="0.019" />
<testcase classname="tests.library.test_contract" name="test_wrappers[scale_by_nrmsprop]" time="0.853" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmspropw-float16]" time="0.037" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[scale_by_nrmsprop-bfloat16]" time="0.302" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[scale_by_nrmsprop-float16]" time="0.169" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[nrmsprop]" time="0.702" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmsprop_soap-complex64]" time="0.545" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmsprop_as_printed-bfloat16]" time="0.176" />
<testcase classname="tests.library.test_contract" name="test_an_infinity_shows_as_nan_unless_only_its_sign_counts[scale_by_nrmsprop_soap leading-float16-shape1]" time="0.238" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmspropw-float32]" time="0.203" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmsprop_as_printed-float16]" time="0.026" />
<testcase classname="tests.library.test_contract" name="test_wrappers[minibatch_rprop]" time="1.329" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[nrmsprop]" time="0.506" />
<testcase classname="tests.library.test_contract" name="test_wrappers[nrmsprop_as_printed]" time="0.963" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[nrmspropw-complex64]" time="0.335" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmsprop_soap-float16]" time="0.036" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[nrmspropw]" time="0.364" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[scale_by_nrmsprop_soap leading-float32]" time="0.904" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[scale_by_nrmsprop_soap leading-bfloat16]" time="0.873" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[nrmspropw]" time="0.272" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[scale_by_nrmsprop-float32]" time="0.272" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[nrmspropw]" time="0.122" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[scale_by_nrmsprop]" time="0.215" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[scale_by_nrmsprop]" time="0.284" />
<testcase classname="tests.library.test_contract" name="test_complex_parameters[scale_by_nrmsprop]" time="0.017" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[rprop]" time="0.932" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[scale_by_nrmsprop-complex64]" time="0.405" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[nrmsprop_as_printed]" time="0.321" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[nrmsprop_as_printed]" time="1.578" />
<testcase classname="tests.library.test_contract" name="test_wrappers[nrmsprop_soap]" time="3.445" />
<testcase classname="tests.library.test_contract" name="test_nan_shows_at_once_and_apply_if_finite_recovers[nrmsprop_soap]" time="0.701" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[nrmsprop_soap]" time="5.842" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[scale_by_nrmsprop_soap leading-float16]" time="0.900" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams[scale_by_nrmsprop_soap leading-complex64]" time="0.235" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[nrmsprop]" time="0.638" />
<testcase classname="tests.library.test_contract" name="test_inject_hyperparams_in_16_bits_names_the_fix[nrmsprop-bfloat16]" time="0.549" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[scale_by_rprop]" time="0.035" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[minibatch_rprop]" time="0.451" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[scale_by_nrmsprop]" time="0.132" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[nrmspropw]" time="0.024" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[nrmsprop_as_printed]" time="0.005" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[scale_by_nrmsprop]" time="0.028" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[nrmsprop_soap]" time="0.146" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[minibatch_rprop]" time="0.539" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[nrmsprop_as_printed]" time="0.160" />
<testcase classname="tests.library.test_contract" name="test_wrappers[nrmsprop]" time="0.878" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[nrmsprop]" time="5.296" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[scale_by_nrmsprop_soap leading]" time="0.412" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[nrmsprop_soap]" time="0.597" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[nrmsprop_soap]" time="5.093" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[nrmsprop]" time="0.054" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[rprop]" time="0.244" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[nrmspropw]" time="0.023" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[scale_by_nrmsprop]" time="0.013" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[nrmsprop_as_printed]" time="0.009" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[nrmsprop_soap]" time="0.010" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[scale_by_nrmsprop_soap leading]" time="0.012" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[rprop]" time="0.193" />
<testcase classname="tests.library.test_contract" name="test_wrappers_that_pass_no_value[scale_by_nrmsprop_soap leading]" time="0.867" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[scale_by_rprop]" time="0.006" />
<testcase classname="tests.library.test_contract" name="test_schedules[scale_by_rprop]" time="1.040" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[scale_by_rprop]" time="0.020" />
<testcase classname="tests.library.test_contract" name="test_unknown_keywords_are_accepted[minibatch_rprop]" time="0.229" />
<testcase classname="tests.library.test_contract" name="test_wrappers[nrmspropw]" time="0.864" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[nrmsprop_as_printed]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[nrmsprop_soap]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[scale_by_nrmsprop_soap leading]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[rprop]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[scale_by_rprop]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[nrmsprop_as_printed]" time="0.407" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[nrmsprop_soap]" time="0.965" />
<testcase classname="tests.library.test_contract" name="test_schedules[nrmsprop]" time="0.612" />
<testcase classname="tests.library.test_contract" name="test_schedules[minibatch_rprop]" time="0.033" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[minibatch_rprop]" time="0.002" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[nrmsprop]" time="0.328" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[nrmsprop]" time="0.002" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[nrmspropw]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_bad_arguments_are_named[scale_by_nrmsprop]" time="0.001" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[scale_by_rprop]" time="0.205" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[minibatch_rprop]" time="0.390" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[nrmspropw]" time="0.423" />
<testcase classname="tests.library.test_contract" name="test_schedules[nrmspropw]" time="0.108" />
<testcase classname="tests.library.test_contract" name="test_schedules[nrmsprop_as_printed]" time="0.034" />
<testcase classname="tests.library.test_contract" name="test_schedules[nrmsprop_soap]" time="0.047" />
<testcase classname="tests.library.test_contract" name="test_schedules[rprop]" time="0.142" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[nrmsprop]" time="0.009" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[nrmspropw]" time="0.005" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[scale_by_nrmsprop_soap leading]" time="0.334" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[scale_by_nrmsprop_soap leading]" time="1.078" />
<testcase classname="tests.library.test_contract" name="test_wrappers[scale_by_nrmsprop_soap leading]" time="3.524" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[scale_by_nrmsprop]" time="0.009" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[nrmsprop_as_printed]" time="0.004" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[nrmsprop_soap]" time="0.009" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[scale_by_nrmsprop]" time="0.428" />
<testcase classname="tests.library.test_contract" name="test_vmap[scale_by_nrmsprop]" time="1.199" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[rprop]" time="0.005" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[scale_by_rprop]" time="0.015" />
<testcase classname="tests.library.test_contract" name="test_vmap[scale_by_nrmsprop_soap leading]" time="5.312" />
<testcase classname="tests.library.test_contract" name="test_the_kernel_is_jitted_inside[minibatch_rprop]" time="0.015" />
<testcase classname="tests.library.test_contract" name="test_vmap[nrmsprop]" time="1.246" />
<testcase classname="tests.library.test_contract" name="test_jit_traces_once_and_reruns_bitwise[rprop]" time="0.225" />
<testcase classname="tests.library.test_contract" name="test_vmap[minibatch_rprop]" time="1.599" />
<testcase classname="tests.library.test_contract" name="test_vmap[nrmsprop_as_printed]" time="0.563" />
<testcase classname="tests.library.test_contract" name="test_vmap[nrmspropw]" time="0.297" />
<testcase classname="tests.library.test_contract" name="test_vmap[nrmsprop_soap]" time="2.777" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[scale_by_nrmsprop]" time="0.891" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[scale_by_nrmsprop_soap leading]" time="2.168" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[nrmspropw]" time="0.077" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[nrmsprop]" time="0.901" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[scale_by_nrmsprop]" time="0.055" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[nrmsprop_as_printed]" time="0.476" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[nrmsprop_as_printed]" time="0.854" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[scale_by_nrmsprop_soap leading]" time="1.589" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[rprop]" time="0.400" />
<testcase classname="tests.library.test_contract" name="test_wrappers[rprop]" time="0.820" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[nrmspropw]" time="0.588" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[scale_by_rprop]" time="0.571" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[minibatch_rprop]" time="0.852" />
<testcase classname="tests.library.test_contract" name="test_wrappers[scale_by_rprop]" time="0.566" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[nrmspropw]" time="0.170" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[nrmsprop_as_printed]" time="0.138" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[scale_by_nrmsprop]" time="0.142" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[nrmsprop_soap]" time="0.935" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[rprop]" time="0.832" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[nrmsprop_soap]" time="2.232" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[rprop]" time="1.820" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[scale_by_rprop]" time="0.106" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[nrmsprop]" time="0.195" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmsprop-AxisType.Auto]" time="1.215" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[scale_by_nrmsprop_soap leading]" time="1.387" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmsprop-AxisType.Explicit]" time="1.254" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[scale_by_rprop]" time="0.074" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[minibatch_rprop]" time="0.222" />
<testcase classname="tests.library.test_contract" name="test_nnx_and_equinox[minibatch_rprop]" time="0.899" />
<testcase classname="tests.library.test_contract" name="test_vmap[rprop]" time="0.766" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[scale_by_nrmsprop-AxisType.Auto]" time="0.860" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmspropw-AxisType.Auto]" time="0.411" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmspropw-AxisType.Explicit]" time="0.314" />
<testcase classname="tests.library.test_contract" name="test_every_leaf_can_be_donated[rprop]" time="0.152" />
<testcase classname="tests.library.test_contract" name="test_vmap[scale_by_rprop]" time="0.131" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmsprop_as_printed-AxisType.Auto]" time="0.495" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[nrmsprop]" time="0.180" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmsprop_soap-AxisType.Auto]" time="3.420"><failure message="AssertionError: &#10;Not equal to tolerance rtol=0, atol=6.73607e-05&#10;&#10;Mismatched elements: 2 / 64 (3.12%)&#10;Mismatch at indices:&#10; [0, 0, 3]: -0.0008680297178216279 (ACTUAL), -0.0009586193482391536 (DESIRED)&#10; [0, 7, 3]: 0.0011293893912807107 (ACTUAL), 0.001208032132126391 (DESIRED)&#10;Max absolute difference among violations: 9.058963e-05&#10;Max relative difference among violations: 0.09450011&#10; ACTUAL: array([[[ 3.172398e-04,  7.089162e-04,  5.335003e-04, -8.680297e-04],&#10;        [-6.351817e-04, -1.052742e-04,  1.371592e-04, -3.628953e-04],&#10;        [-7.109805e-04, -1.442696e-04,  5.523151e-04, -2.700235e-04],...&#10; DESIRED: array([[[ 3.038757e-04,  7.402900e-04,  5.628718e-04, -9.586193e-04],&#10;        [-5.971993e-04, -8.419996e-05,  1.340211e-04, -3.646741e-04],&#10;        [-6.619795e-04, -1.226250e-04,  5.359427e-04, -2.690528e-04],...">E   AssertionError: 
    Not equal to tolerance rtol=0, atol=6.73607e-05
    
    Mismatched elements: 2 / 64 (3.12%)
    Mismatch at indices:
     [0, 0, 3]: -0.0008680297178216279 (ACTUAL), -0.0009586193482391536 (DESIRED)
     [0, 7, 3]: 0.0011293893912807107 (ACTUAL), 0.001208032132126391 (DESIRED)
    Max absolute difference among violations: 9.058963e-05
    Max relative difference among violations: 0.09450011
     ACTUAL: array([[[ 3.172398e-04,  7.089162e-04,  5.335003e-04, -8.680297e-04],
            [-6.351817e-04, -1.052742e-04,  1.371592e-04, -3.628953e-04],
            [-7.109805e-04, -1.442696e-04,  5.523151e-04, -2.700235e-04],...
     DESIRED: array([[[ 3.038757e-04,  7.402900e-04,  5.628718e-04, -9.586193e-04],
            [-5.971993e-04, -8.419996e-05,  1.340211e-04, -3.646741e-04],
            [-6.619795e-04, -1.226250e-04,  5.359427e-04, -2.690528e-04],...</failure></testcase>
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[scale_by_rprop]" time="0.141" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmsprop_as_printed-AxisType.Explicit]" time="0.521" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[nrmsprop_soap-AxisType.Explicit]" time="3.554"><failure message="AssertionError: &#10;Not equal to tolerance rtol=0, atol=6.73607e-05&#10;&#10;Mismatched elements: 2 / 64 (3.12%)&#10;Mismatch at indices:&#10; [0, 0, 3]: -0.0008680297178216279 (ACTUAL), -0.0009586193482391536 (DESIRED)&#10; [0, 7, 3]: 0.0011293893912807107 (ACTUAL), 0.001208032132126391 (DESIRED)&#10;Max absolute difference among violations: 9.058963e-05&#10;Max relative difference among violations: 0.09450011&#10; ACTUAL: array([[[ 3.172398e-04,  7.089162e-04,  5.335003e-04, -8.680297e-04],&#10;        [-6.351817e-04, -1.052742e-04,  1.371592e-04, -3.628953e-04],&#10;        [-7.109805e-04, -1.442696e-04,  5.523151e-04, -2.700235e-04],...&#10; DESIRED: array([[[ 3.038757e-04,  7.402900e-04,  5.628718e-04, -9.586193e-04],&#10;        [-5.971993e-04, -8.419996e-05,  1.340211e-04, -3.646741e-04],&#10;        [-6.619795e-04, -1.226250e-04,  5.359427e-04, -2.690528e-04],...">E   AssertionError: 
    Not equal to tolerance rtol=0, atol=6.73607e-05
    
    Mismatched elements: 2 / 64 (3.12%)
    Mismatch at indices:
     [0, 0, 3]: -0.0008680297178216279 (ACTUAL), -0.0009586193482391536 (DESIRED)
     [0, 7, 3]: 0.0011293893912807107 (ACTUAL), 0.001208032132126391 (DESIRED)
    Max absolute difference among violations: 9.058963e-05
    Max relative difference among violations: 0.09450011
     ACTUAL: array([[[ 3.172398e-04,  7.089162e-04,  5.335003e-04, -8.680297e-04],
            [-6.351817e-04, -1.052742e-04,  1.371592e-04, -3.628953e-04],
            [-7.109805e-04, -1.442696e-04,  5.523151e-04, -2.700235e-04],...
     DESIRED: array([[[ 3.038757e-04,  7.402900e-04,  5.628718e-04, -9.586193e-04],
            [-5.971993e-04, -8.419996e-05,  1.340211e-04, -3.646741e-04],
            [-6.619795e-04, -1.226250e-04,  5.359427e-04, -2.690528e-04],...</failure></testcase>
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[scale_by_nrmsprop-AxisType.Explicit]" time="0.564" />
<testcase classname="tests.library.test_contract" name="test_map_params_finds_the_state_of_each_parameter[nrmspropw]" time="0.013" />
<testcase classname="tests.library.test_contract" name="test_derivatives_through_the_update[minibatch_rprop]" time="2.410" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[nrmsprop_as_printed]" time="0.111" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[nrmsprop_soap]" time="0.105" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[scale_by_nrmsprop_soap leading]" time="0.320" />
<testcase classname="tests.library.test_contract" name="test_pmap_keeps_replicas_bitwise_in_step[scale_by_nrmsprop_soap leading]" time="2.000" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[scale_by_nrmsprop_soap leading-AxisType.Auto]" time="3.741" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[nrmsprop]" time="0.089" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[nrmsprop]" time="0.076" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[scale_by_nrmsprop]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[scale_by_nrmsprop]" time="0.209" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[rprop]" time="0.010" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[nrmsprop_soap]" time="0.300" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[nrmspropw]" time="0.130" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[rprop]" time="0.317" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[nrmsprop_as_printed]" time="0.113" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[minibatch_rprop]" time="0.375" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[scale_by_nrmsprop_soap leading]" time="0.295" />
<testcase classname="tests.library.test_contract" name="test_it_lowers_for_accelerators[scale_by_rprop]" time="0.054" />
<testcase classname="tests.library.test_contract" name="test_the_count_does_not_wrap[scale_by_nrmsprop]" time="0.011" />
<testcase classname="tests.library.test_contract" name="test_the_count_does_not_wrap[nrmsprop_as_printed]" time="0.020" />
<testcase classname="tests.library.test_contract" name="test_the_count_does_not_wrap[nrmsprop_soap]" time="0.029" />
<testcase classname="tests.library.test_contract" name="test_the_count_does_not_wrap[nrmspropw]" time="0.015" />
<testcase classname="tests.library.test_contract" name="test_the_count_does_not_wrap[scale_by_nrmsprop_soap leading]" time="0.021" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[nrmsprop]" time="0.668" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[nrmspropw]" time="0.732" />
<testcase classname="tests.library.test_contract" name="test_the_count_does_not_wrap[nrmsprop]" time="0.007" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[nrmsprop_soap]" time="1.200" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[scale_by_nrmsprop]" time="0.277" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[nrmsprop_as_printed]" time="0.500" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[rprop]" time="0.274" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[scale_by_rprop]" time="0.012" />
<testcase classname="tests.library.test_contract" name="test_huge_gradients_give_an_ordinary_step[nrmsprop-1e+20]" time="0.369" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[minibatch_rprop]" time="0.253" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[scale_by_rprop]" time="0.227" />
<testcase classname="tests.library.test_contract" name="test_an_orbax_round_trip_continues_bitwise[scale_by_nrmsprop_soap leading]" time="1.025" />
<testcase classname="tests.library.test_contract" name="test_state_takes_the_sharding_of_its_parameter[scale_by_nrmsprop_soap leading-AxisType.Explicit]" time="2.819" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[nrmspropw]" time="0.073" />
<testcase classname="tests.library.test_contract" name="test_init_takes_shapes_alone[minibatch_rprop]" time="0.014" /></testsuite></testsuites>