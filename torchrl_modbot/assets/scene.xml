<!-- The stage on which robots are drawn. It is never simulated.
     Lengths are in robot radii: physics/rendering/scene.py scales them. -->
<mujoco model="stage">
  <statistic extent="1"/>
  <visual>
    <headlight active="0"/>
    <quality shadowsize="1024" offsamples="4" numslices="20" numstacks="8" numquads="1"/>
    <map shadowclip="2"/>
    <rgba fog="0.82 0.87 0.93 1"/>
  </visual>
  <asset>
    <texture name="sky" type="skybox" builtin="flat" rgb1="0.82 0.87 0.93" rgb2="0.82 0.87 0.93"
             width="8" height="48"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.56 0.64 0.74" rgb2="0.64 0.71 0.8"
             width="256" height="256"/>
    <material name="tiles" texture="tiles" texrepeat="48 48" specular="0"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="48 48 8" material="tiles"/>
    <light name="sun" type="directional" pos="1.2 -1.6 4" dir="-0.3 0.4 -1"
           diffuse="0.4 0.38 0.34" specular="0.2 0.2 0.2"/>
    <light name="fill" type="directional" dir="0.4 0.8 -0.4" castshadow="false"
           ambient="0.5 0.5 0.53" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
  </worldbody>
</mujoco>
