<mujoco model="cartpole">
  <option timestep="0.01"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <geom name="rail" type="capsule" size="0.01" fromto="-2 0 0.2 2 0 0.2"/>
    <body name="cart" pos="0 0 0.2">
      <joint name="slide" type="slide" axis="1 0 0" range="-2 2"/>
      <geom name="cart" type="box" size="0.15 0.08 0.05" mass="1"/>
      <body name="pole">
        <joint name="hinge" axis="0 1 0"/>
        <geom name="pole" type="capsule" size="0.02" fromto="0 0 0 0 0 0.6" mass="0.1"/>
        <site name="tip" pos="0 0 0.6" size="0.03" rgba="0.9 0.2 0.2 1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="slide" gear="20" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
